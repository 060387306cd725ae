//! status: 1
//! stderr: cannot load library absent.hdll: it is not in
//! stderr: MissingLibrary
//! except: reference
class MissingLibrary {
	@:hlNative("absent", "run") static function run() {}

	static function main() run();
}
