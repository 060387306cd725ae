//! group: applications
import common.Checksum;
import common.Rng;

private enum Token {
	Number(value:Float);
	Text(value:String);
	Name(name:String);
	Keyword(word:String);
	Symbol(text:String);
	End;
}

private enum Kind {
	Constant(value:Dynamic);
	Variable(name:String);
	Operation(op:String, left:Node, right:Node);
	Call(callee:Node, args:Array<Node>);
	Member(owner:Node, name:String);
	Declare(name:String, value:Node);
	Branch(condition:Node, then:Node, ?otherwise:Node);
	Loop(condition:Node, body:Node);
	Block(statements:Array<Node>);
}

private typedef Node = {kind:Kind, line:Int};

private class Lexer {
	static final KEYWORDS = [for (word in ["var", "if", "else", "while"]) word => true];

	public var line(default, null) = 1;

	final source:String;
	var position = 0;

	public function new(source:String) {
		this.source = source;
	}

	inline function peek():Int {
		return position < source.length ? StringTools.fastCodeAt(source, position) : -1;
	}

	function takeWhile(accepts:Int->Bool):String {
		final start = position;
		while (accepts(peek()))
			position++;
		return source.substring(start, position);
	}

	static function isDigit(c:Int) {
		return c >= "0".code && c <= "9".code;
	}

	static function isLetter(c:Int) {
		return (c >= "a".code && c <= "z".code) || c == "_".code || c > 127;
	}

	public function next():Token {
		while (true) {
			switch peek() {
				case -1:
					return End;
				case "\n".code:
					line++;
					position++;
				case " ".code | "\t".code:
					position++;
				case "#".code:
					takeWhile(c -> c != "\n".code);
				case '"'.code:
					position++;
					final text = takeWhile(c -> c != '"'.code);
					position++;
					return Text(text);
				case c if (isDigit(c)):
					return Number(Std.parseFloat(takeWhile(c -> isDigit(c) || c == ".".code)));
				case c if (isLetter(c)):
					final word = takeWhile(c -> isLetter(c) || isDigit(c));
					return KEYWORDS.exists(word) ? Keyword(word) : Name(word);
				case "=".code | "<".code | "&".code:
					return Symbol(takeWhile(c -> c == "=".code || c == "<".code || c == "&".code));
				case _:
					return Symbol(source.charAt(position++));
			}
		}
	}
}

private class Parser {
	static final PRECEDENCE = ["=" => 1, "&&" => 2, "==" => 3, "<" => 3, "<=" => 3, "+" => 4, "-" => 4, "*" => 5, "/" => 5];

	final lexer:Lexer;
	var token:Token;

	public function new(source:String) {
		lexer = new Lexer(source);
		token = lexer.next();
	}

	function advance():Token {
		final taken = token;
		token = lexer.next();
		return taken;
	}

	function accept(symbol:String):Bool {
		return switch token {
			case Symbol(text) | Keyword(text) if (text == symbol):
				advance();
				true;
			case _: false;
		}
	}

	function expect(symbol:String) {
		if (!accept(symbol))
			throw 'line ${lexer.line}: expected $symbol at $token';
	}

	function name():String {
		return switch advance() {
			case Name(name): name;
			case other: throw 'expected a name at $other';
		}
	}

	function node(kind:Kind):Node {
		return {kind: kind, line: lexer.line};
	}

	public function statement():Node {
		if (accept("{"))
			return node(Block([while (!accept("}")) statement()]));
		if (accept("if")) {
			final condition = expression(0);
			final then = statement();
			return node(accept("else") ? Branch(condition, then, statement()) : Branch(condition, then));
		}
		if (accept("while"))
			return node(Loop(expression(0), statement()));
		final result = if (accept("var")) {
			final variable = name();
			expect("=");
			node(Declare(variable, expression(0)));
		} else expression(0);
		expect(";");
		return result;
	}

	function expression(floor:Int):Node {
		var left = operand();
		while (true) {
			switch token {
				case Symbol(op) if (PRECEDENCE.exists(op) && PRECEDENCE[op] > floor):
					advance();
					left = node(Operation(op, left, expression(PRECEDENCE[op])));
				case _:
					return left;
			}
		}
	}

	function operand():Node {
		var result = switch advance() {
			case Number(value): node(Constant(value));
			case Text(value): node(Constant(value));
			case Name(name): node(Variable(name));
			case Symbol("("):
				final inner = expression(0);
				expect(")");
				inner;
			case other: throw 'unexpected $other';
		}
		while (true) {
			if (accept(".")) {
				result = node(Member(result, name()));
			} else if (accept("(")) {
				final args = [];
				while (!accept(")")) {
					args.push(expression(0));
					accept(",");
				}
				result = node(Call(result, args));
			} else {
				return result;
			}
		}
	}
}

/** A lexer and a recursive-descent parser for a small scripting language, and a pass over the tree. **/
class ScriptParser {
	static inline final ROUNDS = 60;

	static final rng = new Rng(41);
	static final operators = ["+", "-", "*", "/", "==", "<", "<=", "&&"];

	static function writeExpression(depth:Int):String {
		return switch rng.below(depth == 0 ? 3 : 8) {
			case 0: '${rng.below(1000)}.${rng.below(4) * 25}';
			case 1: rng.word() + "_" + rng.below(9);
			case 2: '"${rng.word()} ${rng.word()}"';
			case 3: '${rng.word()}.${rng.word()}(${writeExpression(depth - 1)}, ${writeExpression(depth - 1)})';
			case 4: '(${writeExpression(depth - 1)})';
			case _: '${writeExpression(depth - 1)} ${rng.pick(operators)} ${writeExpression(depth - 1)}';
		}
	}

	static function writeBlock(depth:Int):String {
		final statements = [
			for (i in 0...4)
				switch rng.below(depth == 0 ? 2 : 5) {
					case 0: 'var ${rng.word()} = ${writeExpression(3)};';
					case 1: '${rng.word()} = ${writeExpression(4)}; # ${rng.word()}';
					case 2: 'while ${writeExpression(2)} ${writeBlock(depth - 1)}';
					case 3: 'if ${writeExpression(2)} ${writeBlock(depth - 1)}';
					case _: 'if ${writeExpression(2)} ${writeBlock(depth - 1)} else ${writeBlock(depth - 1)}';
				}
		];
		return "{\n\t" + statements.join("\n\t") + "\n}";
	}

	static function visit(node:Node, uses:Map<String, Int>) {
		if (node == null)
			return;
		Checksum.add(node.line + node.kind.getIndex());
		switch node.kind {
			case Constant(value):
				Checksum.add(Std.isOfType(value, String) ? (value : String).length : Std.int(value * 4));
			case Variable(name):
				uses[name] = uses.exists(name) ? uses[name] + 1 : 1;
				Checksum.add(uses[name]);
			case Operation(_, first, second) | Loop(first, second):
				visit(first, uses);
				visit(second, uses);
			case Call(callee, args):
				for (child in [callee].concat(args))
					visit(child, uses);
			case Member(child, _) | Declare(_, child):
				visit(child, uses);
			case Branch(condition, then, otherwise):
				visit(condition, uses);
				visit(then, uses);
				visit(otherwise, uses);
			case Block(statements):
				for (statement in statements)
					visit(statement, uses);
		}
	}

	static function main() {
		final scripts = [for (i in 0...12) writeBlock(3)];
		for (round in 0...ROUNDS)
			for (script in scripts)
				visit(new Parser(script).statement(), []);
		Checksum.print();
	}
}
