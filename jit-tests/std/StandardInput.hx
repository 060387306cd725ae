//! stdin: première
//! stdin: xyz
//! stdin: the rest

/** Lines, keys and blocks come from one buffer, whichever handle reads. **/
class StandardInput {
	static function main() {
		Sys.println(Sys.stdin().readLine());
		Sys.println(Sys.getChar(false));
		Sys.println(Sys.stdin().readString(3).length);
		Sys.print(Sys.stdin().readAll());
		Sys.println(try Std.string(Sys.stdin().readByte()) catch (e:haxe.io.Eof) "end");
		Sys.println(Sys.getChar(false));
	}
}
