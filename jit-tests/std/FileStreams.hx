import sys.FileSystem;
import sys.io.File;

/** Files and folders, in a scratch folder of the test's own. **/
class FileStreams {
	static function attempt(run:() -> Dynamic) {
		Sys.println(try run() catch (e) e.message);
	}

	static function main() {
		final home = Sys.getCwd();
		final folder = 'scratch é ${Std.random(1 << 30)}';
		FileSystem.createDirectory('$folder/inner');
		Sys.setCwd(folder);
		Sys.println(StringTools.endsWith(Sys.getCwd(), '$folder/'));

		File.saveContent("a", "héllo world");
		final appended = File.append("a");
		appended.writeByte("!".code);
		appended.close();
		final updated = File.update("a");
		updated.seek(-6, SeekEnd);
		updated.writeString("W");
		Sys.println(updated.tell());
		updated.close();
		Sys.println(File.getContent("a") + " " + FileSystem.stat("a").size);

		final input = File.read("a");
		input.seek(3, SeekBegin);
		input.seek(1, SeekCur);
		Sys.println([input.readByte(), input.tell()]);
		Sys.println(input.read(8) + " " + input.eof());
		attempt(() -> input.readByte());
		Sys.println(input.eof());
		attempt(() -> {input.seek(-1, SeekBegin); "sought";});
		input.close();
		input.close();
		attempt(() -> input.readByte());

		File.saveBytes("empty", haxe.io.Bytes.alloc(0));
		Sys.println([File.getBytes("empty").length, File.getContent("empty").length]);
		attempt(() -> File.getContent("absent"));
		attempt(() -> File.write("absent/file"));
		attempt(() -> FileSystem.readDirectory("a"));

		FileSystem.rename("a", "ü");
		final names = FileSystem.readDirectory(".");
		names.sort(Reflect.compare);
		for (name in names) {
			Sys.println('$name ${FileSystem.isDirectory(name)}');
			FileSystem.isDirectory(name) ? FileSystem.deleteDirectory(name) : FileSystem.deleteFile(name);
		}
		Sys.setCwd(home);
		FileSystem.deleteDirectory(folder);
		Sys.println(FileSystem.exists(folder));
	}
}
