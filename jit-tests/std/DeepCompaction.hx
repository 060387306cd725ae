private enum Shape {
	Empty;
	Label(text:String, size:Float);
}

private class Link {
	public var next:Link;
	public var shape = Empty;
	public var numbers = [1, 2, 3];
	public var place = {x: 1, name: "here"};

	public function new(next:Link) {
		this.next = next;
	}
}

/** `hl.Api.compact` copies a graph, with its cycles, and shares what it is told to. **/
class DeepCompaction {
	@:hlNative("std", "mem_compact") static function compact(value:Dynamic, shared:hl.NativeArray<Dynamic>, flags:Int, count:hl.Ref<Int>):Dynamic {
		return null;
	}

	static function main() {
		final last = new Link(null), first = new Link(last);
		last.next = first;
		first.shape = Label("one", 1.5);
		final shared = new hl.NativeArray<Dynamic>(1);
		shared[0] = last.numbers;
		final copy:Link = compact(first, shared, 0, null);
		first.numbers[0] = 9;
		first.place.x = 9;
		Sys.println([copy == first, copy.next == last, copy.next.next == copy, copy.next.numbers == last.numbers]);
		Sys.println('${copy.shape} ${copy.next.shape == Empty} ${copy.numbers} ${copy.place.x} ${copy.place.name}');
		Sys.println(try compact([main], null, 0, null) catch (e) "a function is refused");
	}
}
