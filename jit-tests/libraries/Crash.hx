// A fault in C leaves what was printed, and the Haxe stack.
//! status: crash
//! except: reference
import sample.Native;

class Crash {
	static function update() Native.crash();

	static function main() {
		Sys.print("before the crash\n");
		update();
	}
}
