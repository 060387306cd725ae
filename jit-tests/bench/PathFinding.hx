//! group: applications
import common.Checksum;
import common.Rng;

private class Cell {
	public final x:Int;
	public final y:Int;
	public var cost:Int;

	public function new(x:Int, y:Int, cost:Int) {
		this.x = x;
		this.y = y;
		this.cost = cost;
	}
}

private interface Graph<T> {
	function id(node:T):Int;
	function neighbours(node:T):Array<T>;
	function cost(from:T, to:T):Float;
	function estimate(from:T, to:T):Float;
}

private class Terrain implements Graph<Cell> {
	public final rows:Array<Array<Cell>>;

	public function new(size:Int, rng:Rng) {
		rows = [for (y in 0...size) [for (x in 0...size) new Cell(x, y, rng.below(4) == 0 ? 0 : 1 + rng.below(3))]];
	}

	public function id(cell:Cell):Int {
		return cell.y * rows.length + cell.x;
	}

	public function neighbours(cell:Cell):Array<Cell> {
		return [
			for (y in cell.y - 1...cell.y + 2)
				for (x in cell.x - 1...cell.x + 2)
					if (x >= 0 && y >= 0 && x < rows.length && y < rows.length && rows[y][x] != cell && rows[y][x].cost > 0)
						rows[y][x]
		];
	}

	public function cost(from:Cell, to:Cell):Float {
		return from.x != to.x && from.y != to.y ? to.cost * 1.5 : to.cost;
	}

	public function estimate(from:Cell, to:Cell):Float {
		return Math.max(Math.abs(from.x - to.x), Math.abs(from.y - to.y));
	}
}

private class Heap<T> {
	final items:Array<T> = [];
	final precedes:(T, T) -> Bool;

	public function new(precedes:(T, T) -> Bool) {
		this.precedes = precedes;
	}

	public function push(item:T) {
		var at = items.length;
		while (at > 0 && precedes(item, items[(at - 1) >> 1])) {
			items[at] = items[(at - 1) >> 1];
			at = (at - 1) >> 1;
		}
		items[at] = item;
	}

	public function pop():Null<T> {
		if (items.length <= 1)
			return items.pop();
		final first = items[0];
		final item = items.pop();
		var at = 0;
		while (at * 2 + 1 < items.length) {
			var child = at * 2 + 1;
			if (child + 1 < items.length && precedes(items[child + 1], items[child]))
				child++;
			if (!precedes(items[child], item))
				break;
			items[at] = items[child];
			at = child;
		}
		items[at] = item;
		return first;
	}
}

private typedef Step<T> = {node:T, spent:Float, total:Float, previous:Null<Step<T>>};

/** A* over a weighted grid, written for any graph, with a binary heap and a map of visited nodes. **/
class PathFinding {
	static inline final ROUNDS = 45;

	static function search<T>(graph:Graph<T>, start:T, goal:T):Array<T> {
		final open = new Heap<Step<T>>((a, b) -> a.total < b.total);
		final best = [graph.id(start) => 0.0];
		open.push({node: start, spent: 0, total: 0, previous: null});
		var step;
		while ((step = open.pop()) != null && step.node != goal) {
			if (step.spent > best[graph.id(step.node)])
				continue;
			for (next in graph.neighbours(step.node)) {
				final spent = step.spent + graph.cost(step.node, next);
				final known = best[graph.id(next)];
				if (known == null || spent < known) {
					best[graph.id(next)] = spent;
					open.push({node: next, spent: spent, total: spent + graph.estimate(next, goal), previous: step});
				}
			}
		}
		final path = [];
		while (step != null) {
			path.unshift(step.node);
			step = step.previous;
		}
		return path;
	}

	static function main() {
		final rng = new Rng(43);
		final terrain = new Terrain(128, rng);
		for (round in 0...ROUNDS) {
			final start = rng.pick(rng.pick(terrain.rows));
			final goal = rng.pick(rng.pick(terrain.rows));
			for (cell in search(terrain, start, goal))
				Checksum.add(terrain.id(cell));
			goal.cost = 1 + rng.below(3);
		}
		Checksum.print();
	}
}
