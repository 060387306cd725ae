// C calls closures of every kind, and exceptions cross its frames both ways.
import sample.Native;

class Callbacks {
	var scale = 3;

	function new() {}

	function scaled(a:Int, b:Float) return a * scale + b;

	static function sum(a:Int, b:Float) return a + b;

	static function main() {
		var offset = 100, loose:Dynamic = (a:Dynamic, b:Dynamic) -> a * b;
		var closures:Array<(Int, Float) -> Float> = [sum, new Callbacks().scaled, (a, b) -> a + b + offset, loose];
		for (round in 0...5) Sys.println([for (f in closures) Native.callDirectly(f, round, 0.5)]);
		Sys.println(Native.callDynamically((n:Float) -> "got " + n, 4));
		try Native.fail(7) catch (e:Dynamic) Sys.println(e);
		try Native.callDirectly((a, b) -> throw "through C", 0, 0) catch (e:String) Sys.println(e);
		Sys.println(Native.trapped(() -> throw "trapped"));
		Sys.println(Native.trapped(() -> try throw "inner" catch (e:String) Sys.println("Haxe caught " + e)));
		Sys.println(Native.trapped(() -> Native.fail(8)));
	}
}
