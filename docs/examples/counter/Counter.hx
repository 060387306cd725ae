/**
	haxe --main Counter --hl counter.hl
	haxe --main Counter --hl counter-doubled.hl -D doubled
**/
class Counter {
	static var total = 0;

	@:hlNative("host", "log")
	static function log(line:String) {}

	@:keep public static function add(amount:Int):Int {
		total += #if doubled 2 * #end amount;
		log('the total is $total');
		return total;
	}

	static function main() {}
}
