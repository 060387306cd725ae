//! group: applications
import common.Checksum;
import common.Rng;
import haxe.ds.ArraySort;
import haxe.ds.BalancedTree;

private class Score {
	public final id:Int;
	public final player:String;
	public final points:Int;
	public final seconds:Float;

	public function new(id:Int, rng:Rng) {
		this.id = id;
		player = rng.word() + rng.below(50);
		points = rng.below(1000);
		seconds = rng.between(10, 500);
	}
}

/** Sorting numbers, strings and objects, with the standard library's sorts, a balanced tree and a quicksort. **/
class Sorting {
	static inline final ROUNDS = 14;
	static inline final SIZE = 5000;

	static function quicksort(items:Array<Float>, low:Int, high:Int) {
		if (low >= high)
			return;
		final pivot = items[(low + high) >> 1];
		var left = low;
		var right = high;
		while (left <= right) {
			while (items[left] < pivot)
				left++;
			while (items[right] > pivot)
				right--;
			if (left <= right) {
				final moved = items[left];
				items[left++] = items[right];
				items[right--] = moved;
			}
		}
		quicksort(items, low, right);
		quicksort(items, left, high);
	}

	static function main() {
		final rng = new Rng(59);
		for (round in 0...ROUNDS) {
			final numbers = [for (i in 0...SIZE * 4) rng.below(1000000)];
			numbers.sort((a, b) -> a - b);
			for (number in numbers)
				Checksum.add(number);

			final depths = [for (i in 0...SIZE * 8) rng.between(0, 1000)];
			quicksort(depths, 0, depths.length - 1);
			for (depth in depths)
				Checksum.add(Std.int(depth * 100));

			final scores = [for (id in 0...SIZE) new Score(id, rng)];
			scores.sort((a, b) -> a.points != b.points ? b.points - a.points : a.id - b.id);
			ArraySort.sort(scores, (a, b) -> a.player < b.player ? -1 : a.player > b.player ? 1 : 0);
			for (score in scores)
				Checksum.add(score.id);

			final names = scores.map(score -> '${score.points} ${score.player}');
			names.sort(Reflect.compare);
			for (name in names)
				Checksum.add(name.length);

			final byTime = new BalancedTree<Int, Score>();
			for (score in scores)
				byTime.set(Std.int(score.seconds * 10), score);
			for (score in byTime)
				Checksum.add(score.id);
		}
		Checksum.print();
	}
}
