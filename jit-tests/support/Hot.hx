class Hot {
	/** Calls a function often enough to have it compiled, without being inlined, and prints the sum of its results. **/
	public static function run(f:Int->Float) {
		var sum = 0.0, opaque:Dynamic = f;
		for (i in 0...600) sum += (Reflect.callMethod(null, opaque, [i]) : Float);
		Sys.println(sum);
	}
}
