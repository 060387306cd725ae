// C stores young objects in an old one that it reaches through another, while there is enough old memory to watch.
//! gc-stress: 20011
import sample.Native;

class UnbarrieredStores {
	static var ballast = [for (i in 0...100000) {next: null, label: "ballast"}];
	static var garbage:Array<Int>;

	static function main() {
		var outer = new hl.NativeArray<Dynamic>(1), inner = new hl.NativeArray<Dynamic>(2000);
		outer[0] = inner;
		Native.keep(outer);
		hl.Gc.major();
		for (i in 0...inner.length) {
			Native.stamp(i, i * 1000);
			for (j in 0...20) garbage = [for (k in 0...50) k];
			for (j in 0...50) ballast[j].next = (j * 999 : Dynamic);
		}
		var wrong = 0;
		for (i in 0...inner.length) if ((inner[i] : Int) != i * 1000) wrong++;
		Sys.println("wrong: " + wrong);
	}
}
