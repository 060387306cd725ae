// An optional or disabled library links, and throws when it is called.
//! env: HL_DISABLED_LIBS=other,sample
class OptionalLibrary {
	@:hlNative("?absent", "run") static function run() {}

	static function main() {
		try run() catch (e:Dynamic) Sys.println(e);
		try sample.Native.release() catch (e:Dynamic) Sys.println(e);
	}
}
