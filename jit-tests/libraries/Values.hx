// C takes every kind of argument, allocates, reads and writes fields, and holds roots.
import sample.Native;

class Values {
	static function main() {
		Sys.println(Native.mix(1, 2, 3, haxe.Int64.make(4, 0), true, 5, 6, 7, 8, 9));
		Sys.println([for (box in Native.squares(5)) box]);
		Sys.println(Native.halved({whole: 7}).half);
		Sys.println(Native.utf8Length("é€😀"));
		Native.keep([for (i in 0...3) "kept" + i]);
		for (i in 0...3) {
			[for (j in 0...200) "garbage" + j];
			hl.Gc.major();
		}
		Sys.println(Native.recall());
		Native.keep(null);
		for (i in 0...100) Native.openResource();
		hl.Gc.major();
		hl.Gc.major();
		Sys.println("most are finalized: " + (Native.finalizedCount() > 90));
	}
}
