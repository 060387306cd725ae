package sample;

/** The functions of `c/sample.c`. **/
@:hlNative("sample")
class Native {
	public static function mix(a:Int, b:Float, c:Single, d:hl.I64, e:Bool, f:Int, g:Int, h:Int, i:Int, j:Int):Float return 0;
	public static function squares(count:Int):hl.NativeArray<Dynamic> return null;
	public static function halved(source:Dynamic):Dynamic return null;
	public static function utf8Length(text:String):Int return 0;
	public static function keep(value:Dynamic):Void {}
	public static function recall():Dynamic return null;
	public static function stamp(index:Int, value:Int):Void {}
	public static function openResource():hl.Abstract<"resource"> return null;
	public static function finalizedCount():Int return 0;
	public static function callDirectly(f:(Int, Float) -> Float, a:Int, b:Float):Float return 0;
	public static function callDynamically(f:Dynamic, a:Int):Dynamic return null;
	public static function fail(code:Int):Void {}
	public static function trapped(f:() -> Void):Dynamic return null;
	public static function waitForRelease(saysSo:Bool):Void {}
	public static function release():Void {}
	public static function callFromThread(f:() -> Void):Void {}
	public static function crash():Void {}
}
