//! group: applications
import common.Checksum;
import common.Rng;

private class Vec {
	public final x:Float;
	public final y:Float;
	public final z:Float;

	public function new(x:Float, y:Float, z:Float) {
		this.x = x;
		this.y = y;
		this.z = z;
	}

	public function plus(other:Vec) {
		return new Vec(x + other.x, y + other.y, z + other.z);
	}

	public function minus(other:Vec) {
		return new Vec(x - other.x, y - other.y, z - other.z);
	}

	public function times(factor:Float) {
		return new Vec(x * factor, y * factor, z * factor);
	}

	public function dot(other:Vec) {
		return x * other.x + y * other.y + z * other.z;
	}

	public function unit() {
		return times(1 / Math.sqrt(dot(this)));
	}
}

private typedef Ray = {origin:Vec, direction:Vec};
private typedef Hit = {shape:Shape, distance:Float};

private abstract class Shape {
	public var shine = 0.3;

	public abstract function intersect(ray:Ray):Null<Hit>;

	public abstract function normal(point:Vec):Vec;

	public abstract function colour(point:Vec):Vec;
}

private class Sphere extends Shape {
	final centre:Vec;
	final radius:Float;
	final paint:Vec;

	public function new(rng:Rng) {
		radius = rng.between(0.3, 1);
		centre = new Vec(rng.between(-5, 5), radius + rng.between(0, 2), rng.between(3, 10));
		paint = new Vec(rng.between(0, 1), rng.between(0, 1), rng.between(0, 1));
		shine = rng.between(0, 0.8);
	}

	public function intersect(ray:Ray):Null<Hit> {
		final offset = centre.minus(ray.origin);
		final along = offset.dot(ray.direction);
		final inside = radius * radius - (offset.dot(offset) - along * along);
		return along < 0 || inside < 0 ? null : {shape: this, distance: along - Math.sqrt(inside)};
	}

	public function normal(point:Vec) {
		return point.minus(centre).unit();
	}

	public function colour(point:Vec) {
		return paint;
	}
}

private class Floor extends Shape {
	public function new() {}

	public function intersect(ray:Ray):Null<Hit> {
		return ray.direction.y > -0.001 ? null : {shape: this, distance: -ray.origin.y / ray.direction.y};
	}

	public function normal(point:Vec) {
		return new Vec(0, 1, 0);
	}

	public function colour(point:Vec) {
		return (Math.floor(point.x) + Math.floor(point.z)) & 1 == 0 ? new Vec(1, 1, 1) : new Vec(0.1, 0.1, 0.2);
	}
}

/** Ray tracing with shadows and reflections, on immutable vectors and a hierarchy of shapes. **/
class RayTracer {
	static inline final ROUNDS = 2;
	static inline final SIZE = 224;

	final shapes:Array<Shape> = [new Floor()];
	final lights = [new Vec(-6, 8, 0), new Vec(7, 5, 2)];

	function new(rng:Rng) {
		for (i in 0...16)
			shapes.push(new Sphere(rng));
	}

	function nearest(ray:Ray):Null<Hit> {
		var best:Hit = null;
		for (shape in shapes) {
			final hit = shape.intersect(ray);
			if (hit != null && hit.distance > 1e-6 && (best == null || hit.distance < best.distance))
				best = hit;
		}
		return best;
	}

	function follow(ray:Ray, bounces:Int):Vec {
		final hit = nearest(ray);
		if (hit == null)
			return new Vec(0.4, 0.6, 0.9);
		final point = ray.origin.plus(ray.direction.times(hit.distance));
		final normal = hit.shape.normal(point);
		var brightness = 0.1;
		for (light in lights) {
			final direction = light.minus(point).unit();
			if (nearest({origin: point, direction: direction}) == null)
				brightness += Math.max(0, direction.dot(normal)) * 0.6;
		}
		final colour = hit.shape.colour(point).times(brightness);
		if (bounces == 0)
			return colour;
		final mirrored = ray.direction.minus(normal.times(2 * normal.dot(ray.direction)));
		return colour.plus(follow({origin: point, direction: mirrored}, bounces - 1).times(hit.shape.shine));
	}

	static function main() {
		final rng = new Rng(67);
		final eye = new Vec(0, 2, -2);
		for (round in 0...ROUNDS) {
			final scene = new RayTracer(rng);
			for (y in 0...SIZE) {
				for (x in 0...SIZE) {
					final pixel = scene.follow({origin: eye, direction: new Vec(x / SIZE - 0.5, 0.35 - y / SIZE, 1).unit()}, 3);
					for (channel in [pixel.x, pixel.y, pixel.z])
						Checksum.add(Std.int(Math.min(channel, 1) * 255));
				}
			}
		}
		Checksum.print();
	}
}
