// A new structure's fields are set in place, but only until something else may have moved them.
typedef Point = {x:Int, y:Float, ?name:String};

class NewStructures {
	static var kept:Point;
	static var old:Array<Dynamic> = [];

	static function reshape(point:Point) Reflect.setField(point, "extra", 1);

	static function literal(n:Int):Float {
		kept = {x: n, y: n & 1 == 0 ? 0.5 : Math.sqrt(n * n), name: "p" + n};
		return kept.x + kept.y + kept.name.length;
	}

	static function shared(n:Int):Float {
		var point:Point = {x: 1, y: 2};
		if (n % 3 == 0) reshape(point);
		point.x = n;
		return Reflect.field(point, "x");
	}

	static function sharedInLoop(n:Int):Float {
		var point:Point = {x: 1, y: 2}, sum = 0;
		for (i in 0...4) {
			point.x = n + i;
			sum += Reflect.field(point, "x");
			if (i == n % 4) reshape(point);
		}
		return sum;
	}

	static function sharedThroughItself(n:Int):Float {
		var node:{self:Dynamic, x:Int} = {self: null, x: 0};
		node.self = node;
		Reflect.deleteField(node.self, "x");
		node.x = n;
		return Reflect.field(node, "x");
	}

	// The structure may be old by the time that its last field is set.
	static function slowToFill(n:Int):Float {
		old[n % 50] = {first: [for (i in 0...20) "a" + i], last: [n]};
		var sum = 0.0;
		for (item in old) sum += item.last[0];
		return sum;
	}

	static function main() for (f in [literal, shared, sharedInLoop, sharedThroughItself, slowToFill]) Hot.run(f);
}
