import haxe.crypto.*;
import haxe.io.Bytes;
import haxe.zip.*;

class Deflate {
	static function main() {
		var text = Bytes.ofString([for (i in 0...3000) "line " + i * i % 97].join("\n"));
		for (level in [0, 1, 9]) {
			var packed = Compress.run(text, level);
			Sys.println([packed.length, Crc32.make(packed), Uncompress.run(packed, 100).compare(text)]);
		}
		var damaged = Compress.run(text, 6);
		damaged.set(0, 0);
		try Uncompress.run(damaged) catch (e:Dynamic) Sys.println(e);
		Sys.println([Md5.encode("é€"), Sha1.encode("é€"), Md5.make(text).toHex(), Sha1.make(text).toHex()]);
	}
}
