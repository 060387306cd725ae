//! group: applications
import common.Checksum;
import common.Rng;
import haxe.crypto.Base64;
import haxe.io.Bytes;
import haxe.io.BytesBuffer;

private enum Tree {
	Leaf(byte:Int);
	Fork(zero:Tree, one:Tree);
}

private class Bits {
	public final bytes:Array<Int> = [];

	var written = 0;
	var taken = 0;

	public function new() {}

	public function write(bit:Bool) {
		if (written & 7 == 0)
			bytes.push(0);
		if (bit)
			bytes[written >> 3] |= 1 << (written & 7);
		written++;
	}

	public function read():Bool {
		final at = taken++;
		return bytes[at >> 3] & (1 << (at & 7)) != 0;
	}
}

/** Compression: text goes through LZ77, a Huffman code and Base64, and back. **/
class Compression {
	static inline final ROUNDS = 40;

	/** A literal is 0 and the byte; a match is its length and two bytes of distance. **/
	static function findRepeats(data:Bytes):Bytes {
		final out = new BytesBuffer();
		final latest = new Map<Int, Int>();
		var at = 0;
		while (at < data.length) {
			final key = at + 4 <= data.length ? data.getInt32(at) : 0;
			final from = latest[key];
			latest[key] = at;
			var length = 0;
			if (from != null && at - from < 65536)
				while (length < 255 && at + length < data.length && data.get(from + length) == data.get(at + length))
					length++;
			if (length < 4) {
				out.addByte(0);
				out.addByte(data.get(at++));
			} else {
				out.addByte(length);
				out.addByte((at - from) & 255);
				out.addByte((at - from) >> 8);
				at += length;
			}
		}
		return out.getBytes();
	}

	static function expandRepeats(packed:Bytes, size:Int):Bytes {
		final data = Bytes.alloc(size);
		final input = new haxe.io.BytesInput(packed);
		var at = 0;
		while (at < size) {
			final length = input.readByte();
			if (length == 0) {
				data.set(at++, input.readByte());
			} else {
				final distance = input.readUInt16();
				for (to in at...at + length)
					data.set(to, data.get(to - distance));
				at += length;
			}
		}
		return data;
	}

	static function buildTree(data:Bytes):Tree {
		final forest = [for (byte in 0...256) {tree: Leaf(byte), weight: 0, order: byte}];
		for (i in 0...data.length)
			forest[data.get(i)].weight++;
		forest.sort((a, b) -> a.weight != b.weight ? b.weight - a.weight : a.order - b.order);
		while (forest.length > 1) {
			final zero = forest.pop();
			final one = forest.pop();
			final fork = {tree: Fork(zero.tree, one.tree), weight: zero.weight + one.weight, order: 0};
			forest.insert(Lambda.count(forest, other -> other.weight >= fork.weight), fork);
		}
		return forest[0].tree;
	}

	static function assignCodes(tree:Tree, prefix:Array<Bool>, codes:Array<Array<Bool>>) {
		switch tree {
			case Leaf(byte):
				codes[byte] = prefix;
			case Fork(zero, one):
				assignCodes(zero, prefix.concat([false]), codes);
				assignCodes(one, prefix.concat([true]), codes);
		}
	}

	static function decode(tree:Tree, bits:Bits):Int {
		return switch tree {
			case Leaf(byte): byte;
			case Fork(zero, one): decode(bits.read() ? one : zero, bits);
		}
	}

	static function main() {
		final rng = new Rng(71);
		final text = Bytes.ofString([for (i in 0...12000) rng.word() + (i % 5 == 0 ? '${rng.below(10000)}.' : "")].join(" "));
		for (round in 0...ROUNDS) {
			text.set(rng.below(text.length), "*".code);
			final packed = findRepeats(text);
			final tree = buildTree(packed);
			final codes = [];
			assignCodes(tree, [], codes);
			final bits = new Bits();
			for (i in 0...packed.length)
				for (bit in codes[packed.get(i)])
					bits.write(bit);
			for (byte in bits.bytes)
				Checksum.add(byte);

			final unpacked = Bytes.alloc(packed.length);
			for (i in 0...unpacked.length)
				unpacked.set(i, decode(tree, bits));
			if (expandRepeats(Base64.decode(Base64.encode(unpacked)), text.length).compare(text) != 0)
				throw "the text did not survive";
		}
		Checksum.print();
	}
}
