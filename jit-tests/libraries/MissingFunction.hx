//! status: 1
//! stderr: sample.hdll has no function sample@absent
//! except: reference
class MissingFunction {
	@:hlNative("sample", "absent") static function absent() {}

	static function main() absent();
}
