// To rebuild hello.hl: haxe -main Hello -hl hello.hl
class Hello {
	static function main() {
		Sys.println("Hello from Haxe!");
	}
}
