/** Searching, comparing and moving raw bytes and the strings built on them. **/
class ByteSearch {
	static function main() {
		final text = [for (i in 0...200) "aab"].join("") + "aac\u0100\u0101" + "aab";
		for (needle in ["", "a", "aac", "abaac", "\u0100", "\u0101a", "\u6100", "\u0001", "aad", text, text + "x"])
			Sys.println([text.indexOf(needle), text.indexOf(needle, 599), text.lastIndexOf(needle)]);
		Sys.println("a,b,,c,".split(","));

		final words = ["", "a", "ab", "abcdefgh", "abcdefghi", "abcdefghj", "\u00ff", "\u0100", "\uffff"];
		for (a in words)
			Sys.println([for (b in words) Reflect.compare(a, b)]);

		final left = haxe.io.Bytes.ofHex("00ff10"), right = haxe.io.Bytes.ofHex("000110");
		Sys.println([left.compare(right), right.compare(left), left.compare(left)]);

		var sum = 0;
		for (length in 0...70)
			for (shift in [-9, -1, 0, 1, 9]) {
				final bytes = haxe.io.Bytes.alloc(100);
				for (i in 0...100)
					bytes.set(i, i);
				bytes.blit(10 + shift, bytes, 10, length);
				bytes.fill(90, length % 10, 0x1AB);
				for (i in 0...100)
					sum = sum * 31 + bytes.get(i);
			}
		Sys.println(sum);
	}
}
