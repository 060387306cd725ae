package common;

/** Stays below 2^31, so that JavaScript gets the same sum. **/
class Checksum {
	static var sum = 0;

	public static function add(value:Int) {
		sum = (sum * 31 + (value & 0xFFFFFF)) % 16777213;
	}

	public static function addText(text:String) {
		for (i in 0...text.length)
			add(text.charCodeAt(i));
	}

	public static function print() {
		Sys.println('checksum $sum');
	}
}
