// A pointer to the end of some bytes keeps them alive, also where compiled code has allocated them itself.
class PointerToEnd {
	static inline final SIZE = 32;

	static function filled(value:Int):hl.Bytes {
		final bytes = new hl.Bytes(SIZE);
		bytes.fill(0, SIZE, value);
		return bytes;
	}

	static function main() {
		final ends = [];
		for (i in 0...200) {
			ends.push(filled(i).offset(SIZE));
			filled(255);
		}
		hl.Gc.major();
		final others = [for (i in 0...2000) filled(255)];
		var intact = 0;
		for (i => end in ends)
			if (end.offset(-SIZE)[0] == i)
				intact++;
		Sys.println('$intact of ${ends.length} intact, beside ${others.length}');
	}
}
