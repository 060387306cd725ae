import sys.io.Process;

/** Commands and processes on a Unix shell: output order, pipes, the environment and exit codes. **/
class ChildProcesses {
	static function main() {
		Sys.print("before ");
		Sys.stdout().writeString("and ");
		Sys.stdout().flush();
		Sys.putEnv("HLIFT_TEST_WORD", "dûring");
		final status = Sys.command("echo $HLIFT_TEST_WORD; exit 3");
		Sys.println('after $status');
		Sys.println(Sys.environment()["HLIFT_TEST_WORD"]);
		Sys.println(try {Sys.putEnv("A=B", "c"); "set";} catch (e) e.message);

		final cat = new Process("cat", []);
		cat.stdin.writeString("one\ntwo");
		Sys.println(cat.stdout.readLine() + " " + cat.exitCode(false));
		cat.stdin.close();
		Sys.println(cat.stdout.readAll() + " " + cat.exitCode());
		cat.close();

		final quoted = new Process("printf", ["%s|", "a b", "$HOME", "; é"]);
		Sys.println(quoted.stdout.readAll());
		final line = new Process("echo oops >&2; exit 7");
		Sys.println(line.stderr.readLine() + " " + line.exitCode());

		final killed = new Process("cat", []);
		killed.kill();
		Sys.println(StringTools.hex(killed.exitCode()));

		final absent = new Process("./no such program", []);
		Sys.println(absent.stderr.readLine() + " " + absent.exitCode());
	}
}
