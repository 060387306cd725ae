//! status: 1
//! stderr: the module expects sample@fail to be Pd_v
//! stderr: sample.hdll it is Pi_v
//! except: reference
class WrongSignature {
	@:hlNative("sample", "fail") static function fail(code:Float) {}

	static function main() fail(1);
}
