package plugins;

class Shared {
	public static var animals:Array<Animal> = [];
}

// Haxe calls a method directly unless it sees an override.
class Animal {
	public function new() {}

	public function speak() return "...";
}

@:keep class Cat extends Animal {
	override function speak() return "meow";
}
