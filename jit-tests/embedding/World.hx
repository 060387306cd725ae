/** What the tests of a host's data run, with either compiler. `-D v2` is an edit of it. **/
import Engine;
import haxe.Int64;
import haxe.io.Bytes;
import sys.thread.Thread;

enum Shape {
	Point;
	Circle(radius:Float);
	Label(text:String, ?size:Int);
}

@:keep
class Unit {
	public static var count = 0;

	#if v2
	public var added:Int;
	#end
	public var name:String;
	public var health:#if v2 Float #else Int #end = 100;
	public var position = new Vec3(0, 0, 0);
	#if !v2
	public var gone = 1;
	#end

	public function new(name:String) {
		this.name = #if v2 name + "!" #else name #end;
		count++;
	}

	public function move(by:Vec3) return position = new Vec3(position.x + by.x, position.y + by.y, position.z + by.z);
}

@:keep
class Hero extends Unit {}

/** Has a number where a Unit has a pointer. **/
@:keep
class Rock {
	public var weight = 1.5;

	public function new() {}
}

@:keep
class Box<T> {
	public var content:T;

	public function new() {}
}

@:keep
class Item {
	public var id:Int;
	public var weights:Array<Float>;
	public var shape:Shape;
	public var tags:Map<String, Int>;
	public var parts:Array<Item>;
	public var note:Null<String>;
}

#if !v2
@:keep
class Removed {
	public static function answer() return 42;
}
#end

@:keep
class World {
	static var log:Array<String> = [];
	static var kept:Dynamic;
	static var spins = 0;
	static var local = new sys.thread.Tls<Array<Int>>();

	static function main() {}

	static function same(value:Dynamic):Dynamic return value;

	static function int(n:Int) return n;

	static function next(big:Int64):Int64 return big + 1;

	static function isInt64(value:Dynamic) return Int64.isInt64(value);

	static function single(n:Single) return n;

	static function total(numbers:Array<Int>) return Lambda.fold(numbers, (a, b) -> a + b, 0);

	static function area(size:{width:Int, height:Int}) return size.width * size.height;

	static function length(v:{x:Float, y:Float, z:Float}) return Math.sqrt(v.x * v.x + v.y * v.y + v.z * v.z);

	static function middle() return Engine.midpoint([new Vec3(0, 0, 0), new Vec3(2, 4, 6)]).z;

	static function heights(points:Array<Vec3>) return [for (point in points) point.y];

	static function letters(units:Array<Unit>) {
		var count = 0;
		for (unit in units) count += unit.name.length;
		return count;
	}

	static function boxedLetters(box:Box<Unit>) return box.content.name.length;

	static function mappedLetters(units:Map<String, Unit>) return units["a"].name.length;

	/** A cast that is wrong, and that HashLink lets pass. **/
	static function carelessCast() {
		var heroes:Array<Hero> = cast [new Unit("abc")];
		return heroes[0].name.length;
	}

	static function create(type:Class<Dynamic>, args:Array<Dynamic>):Dynamic return Type.createInstance(type, args);

	static function reflect(object:Dynamic, name:String, value:Dynamic) Reflect.setField(object, name, value);

	static function describe(shape:Shape) return shape == Point ? "the point" : Std.string(shape);

	static function shapes() return [Point, Circle(2), Label("a", 3)];

	static function doubled(scores:Map<String, Int>) return [for (name => score in scores) name => 2 * score];

	static function inverted(names:Map<Int, String>) return [for (id => name in names) name => id];

	static function sides():Map<Shape, Int> return [Circle(1) => 1, Point => 0, Label("a") => 4];

	static function sidesOf(all:Map<Shape, Int>, shape:Shape) return all[shape];

	static function grown(item:Item) {
		item.weights.push(item.id);
		item.tags["parts"] = item.parts.length;
		for (part in item.parts) part.id++;
		item.shape = Label(Std.string(item.shape));
		return item;
	}

	static dynamic function rule() return 1;

	static function changeRule() rule = () -> 2;

	static function throwText():Void throw "broken";

	static function throwUnit():Void throw new Unit("thrown");

	static function loadedWidth(width:Int) return Engine.width(Engine.load(width));

	static function keep(value:Dynamic) kept = value;

	static function isKept(texture:Texture) return (kept : Texture) == texture;

	static function keptWidth() return try Std.string(Engine.width(kept)) catch (error:Dynamic) Std.string(error);

	static function score(points:Int) Engine.score(points);

	static function scoreOrCatch(points:Int) return try {Engine.score(points); "";} catch (error:String) error;

	static function scoreAndRethrow(points:Int) try Engine.score(points) catch (error) throw error;

	static function visit(n:Int) return Engine.visit(m -> [for (i in 0...m) new Vec3(i, 0, 0)].length + n);

	static function scale(numbers:Array<Float>, by:Float) {
		kept = numbers;
		for (i in 0...numbers.length) numbers[i] *= by;
	}

	static function append(numbers:Array<Int>) numbers.push(1);

	static function invert(bytes:Bytes) {
		kept = bytes;
		for (i in 0...bytes.length) bytes.set(i, 255 - bytes.get(i));
	}

	static function schedule() {
		haxe.Timer.delay(() -> log.push("soon"), 1);
		var event = null;
		event = haxe.MainLoop.add(() -> {
			log.push("frame");
			event.stop();
		});
		var main = Thread.current(), done = new sys.thread.Lock();
		Thread.create(() -> {
			main.events.run(() -> throw "first");
			main.events.run(() -> log.push("second"));
			done.release();
		});
		done.wait();
	}

	static function scheduleLate() haxe.Timer.delay(() -> log.push("late"), 1000000);

	static function attempt(what:String) return try {
		switch what {
			case "files": sys.FileSystem.exists(".");
			case "processes": new sys.io.Process("no such program", []).close();
			case _: new sys.net.Socket().close();
		}
		"";
	} catch (error:Dynamic) Std.string(error);

	static function complain() Sys.stderr().writeString("oops");

	static function spin() Thread.create(() -> while (true) spins = 1);

	static function useLocals(size:Int) {
		local.value = [for (i in 0...size) i];
		return ~/b+/.replace("abbc", "-");
	}

	static function localValue() return local.value;

	static function churn(count:Int) {
		var list:Box<Dynamic> = null, length = 0;
		for (i in 0...count) {
			var box = new Box<Dynamic>();
			box.content = list;
			list = box;
			Bytes.alloc(1000);
		}
		while (list != null) {
			list = list.content;
			length++;
		}
		return length;
	}

	static function hoard(megabytes:Int) return try {
		kept = [for (i in 0...megabytes * 16) Bytes.alloc(1 << 16)];
		"";
	} catch (error:Dynamic) Std.string(error);
}
