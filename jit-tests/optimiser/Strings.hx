//! also: haxe-4.2
// Short literals are compared inline, at every length and with a difference at every place.
//! ir: equals lacks same_text
//! ir: switches lacks string_compare
class Strings {
	static var words = {
		var all = [null];
		for (length in 0...19) {
			var word = "abcdefghijklmnopqrs".substr(0, length);
			all.push(word);
			for (at in 0...length) all.push(word.substr(0, at) + String.fromCharCode(word.charCodeAt(at) + 256) + word.substr(at + 1));
		}
		all;
	}

	static function equals(n:Int):Float {
		var word = words[n % words.length];
		return (word == "" ? 1 : 0) + (word == "a" ? 2 : 0) + ("ab" == word ? 4 : 0) + (word == "abc" ? 8 : 0) + (word == "abcd" ? 16 : 0)
			+ (word != "abcde" ? 0 : 32) + (word == "abcdefghi" ? 64 : 0) + (word == "abcdefghijklmnop" ? 128 : 0);
	}

	static function switches(n:Int):Float
		return switch (words[n % words.length]) {
			case "": 1;
			case "a": 2;
			case "abc": 4;
			case "abcdefg": 8;
			case "abcdefghijklm": 16;
			default: 1024;
		}

	static function order(n:Int):Float {
		var a = words[1 + n % (words.length - 1)], b = words[1 + n * 7 % (words.length - 1)];
		return (a < b ? n : 0) + (a >= b ? 1 : 0) + (a.charAt(0) > b ? 1000 : 0);
	}

	static function codes(n:Int):Float {
		var word = words[words.length - 1 - n % 18];
		return word.charCodeAt(n % 18) + StringTools.fastCodeAt(word, n % 7);
	}

	static function main() for (f in [equals, switches, order, codes]) Hot.run(f);
}
