// A plug-in shares the classes and statics of the program, whose compiled calls then reach its overrides.
//! module: plugins.Extra
//! stderr: absent.hl
//! except: reference
import plugins.Shared;

class Plugins {
	static function speakAll() return [for (animal in Shared.animals) animal.speak()].join(" ");

	static function load(file:String) return loadPlugin(@:privateAccess file.bytes);

	@:hlNative("std", "sys_load_plugin") static function loadPlugin(file:hl.Bytes) return false;

	static function main() {
		Shared.animals.push(new Animal());
		for (i in 0...1000) speakAll();
		Sys.println([load("absent.hl"), load("Extra.hl")]);
		Sys.println(speakAll());
		Sys.println(Type.getClassName(Type.getClass(Shared.animals[1])));
	}
}
