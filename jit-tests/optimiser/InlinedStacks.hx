// Inlined calls keep their places in stack traces, and their handlers.
//! ir: outer lacks $InlinedStacks.
class InlinedStacks {
	static var list = [1];

	static function inner(n:Int) return n == 599 ? throw "late" : list[0];

	static function middle(n:Int) return inner(n) + 1;

	static function outer(n:Int):Float return middle(n) * 2;

	static function main() {
		try Hot.run(outer) catch (e:haxe.Exception) Sys.println(haxe.CallStack.toString(haxe.CallStack.exceptionStack().slice(0, 3)));
	}
}
