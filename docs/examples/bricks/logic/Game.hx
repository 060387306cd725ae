/** Edit anything here while the game runs, and save. **/
class Game {
	static inline var WIDTH = 640;
	static inline var HEIGHT = 480;
	static inline var PADDLE_WIDTH = 90;
	static inline var PADDLE_SPEED = 420;
	static inline var PADDLE_TOP = HEIGHT - 30;
	static inline var BACKGROUND = 0x202838;

	static var paddle = WIDTH / 2;
	static var ball = new Ball(WIDTH / 2, HEIGHT / 2);
	static var bricks = wall();
	@:keep static var score = 0;

	@:hlNative("host", "fill")
	static function fill(x:Float, y:Float, width:Float, height:Float, colour:Int) {}

	static function wall() {
		var colours = [0xE05050, 0xE0A040, 0x60C060, 0x5090E0];
		return [for (row => colour in colours) for (column in 0...10) new Brick(column * 64, 50 + row * 24, colour)];
	}

	/** `steering` is -1, 0 or 1. **/
	@:keep static function update(seconds:Float, steering:Int) {
		paddle = Math.min(Math.max(paddle + steering * PADDLE_SPEED * seconds, PADDLE_WIDTH / 2), WIDTH - PADDLE_WIDTH / 2);
		ball.x += ball.dx * seconds;
		ball.y += ball.dy * seconds;
		if (ball.x < 0 || ball.x > WIDTH) ball.dx = Math.abs(ball.dx) * (ball.x < 0 ? 1 : -1);
		if (ball.y < 0) ball.dy = Math.abs(ball.dy);
		if (ball.y > HEIGHT) ball = new Ball(paddle, HEIGHT / 2);
		if (ball.dy > 0 && Math.abs(ball.y - PADDLE_TOP) < 10 && Math.abs(ball.x - paddle) < PADDLE_WIDTH / 2) {
			ball.dy = -ball.dy;
			ball.dx = (ball.x - paddle) * 6;
		}
		var hit = Lambda.find(bricks, brick -> brick.contains(ball.x, ball.y));
		if (hit != null) {
			bricks.remove(hit);
			ball.dy = -ball.dy;
			score++;
		}
		if (bricks.length == 0) bricks = wall();
	}

	@:keep static function draw() {
		fill(0, 0, WIDTH, HEIGHT, BACKGROUND);
		for (brick in bricks) fill(brick.x + 2, brick.y + 2, 60, 20, brick.colour);
		fill(paddle - PADDLE_WIDTH / 2, PADDLE_TOP, PADDLE_WIDTH, 10, 0xFFFFFF);
		fill(ball.x - 5, ball.y - 5, 10, 10, 0xFFFFFF);
	}

	static function main() {}
}

class Ball {
	public var x:Float;
	public var y:Float;
	public var dx = 120.0;
	public var dy = -260.0;

	public function new(x, y) {
		this.x = x;
		this.y = y;
	}
}

class Brick {
	public var x:Float;
	public var y:Float;
	public var colour:Int;

	public function new(x, y, colour) {
		this.x = x;
		this.y = y;
		this.colour = colour;
	}

	public function contains(px:Float, py:Float) return px >= x && px < x + 64 && py >= y && py < y + 24;
}
