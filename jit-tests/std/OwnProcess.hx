// Arguments, pipes and the exit code of a child process, with nothing that only one system has.
//! modes: tiered
//! except: reference
import haxe.io.Bytes;

class OwnProcess {
	static function main() {
		if (Sys.args().length > 0) {
			var received = Sys.stdin().readAll();
			Sys.print(Sys.args().join("|") + " " + received.length);
			Sys.stderr().writeString("done");
			Sys.exit(3);
		}
		var child = new sys.io.Process(Sys.executablePath(), [Sys.programPath(), "a é", 'say "hi"', "", "back\\"]);
		child.stdin.write(Bytes.alloc(300000));
		child.stdin.close();
		Sys.println(child.stdout.readAll().toString());
		Sys.println(child.stderr.readAll().toString() + " " + child.exitCode());
		Sys.println(Sys.command("exit 4"));
	}
}
