package plugins;

import plugins.Shared;

class Extra {
	static function main() {
		Sys.println("the plug-in sees " + Shared.animals.length);
		Shared.animals.push(new Dog());
	}
}

class Dog extends Animal {
	override function speak() return "woof";
}
