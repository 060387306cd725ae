// Both files hold a quarter of a second: 440 Hz on the left, and 660 Hz at half the level on the right.
//! file: data/tone.ogg data/tone.mp3
import haxe.io.Bytes;

private typedef Ogg = hl.Abstract<"fmt_ogg">;
private typedef Mp3 = hl.Abstract<"fmt_mp3">;

@:hlNative("fmt")
private class Fmt {
	public static function oggOpen(file:hl.Bytes, size:Int):Ogg return null;
	public static function oggInfo(ogg:Ogg, bitrate:hl.Ref<Int>, rate:hl.Ref<Int>, samples:hl.Ref<Int>, channels:hl.Ref<Int>):Void {}
	public static function oggSeek(ogg:Ogg, sample:Int):Bool return false;
	public static function oggTell(ogg:Ogg):Int return 0;
	public static function oggRead(ogg:Ogg, out:hl.Bytes, size:Int, format:Int):Int return 0;
	@:hlNative("fmt", "mp3_open") public static function mp3Open():Mp3 return null;
	@:hlNative("fmt", "mp3_frame_info")
	public static function mp3Info(mp3:Mp3, bitrate:hl.Ref<Int>, channels:hl.Ref<Int>, size:hl.Ref<Int>, rate:hl.Ref<Int>, layer:hl.Ref<Int>):Void {}
	@:hlNative("fmt", "mp3_decode_frame")
	public static function mp3Decode(mp3:Mp3, file:hl.Bytes, size:Int, at:Int, out:hl.Bytes, room:Int, offset:Int):Int return 0;
}

class Sounds {
	/** The level of each channel, in hundredths. **/
	static function levels(count:Int, sample:Int->Float)
		return [for (channel in 0...2) Math.round(100 * Lambda.fold([for (i in 0...count) Math.abs(sample(i * 2 + channel))], (a, b) -> a + b, 0) / count)];

	static function main() {
		var file = sys.io.File.getBytes("tone.ogg"), out = Bytes.alloc(1152 * 8);
		var ogg = Fmt.oggOpen(file, file.length), bitrate = 0, rate = 0, samples = 0, channels = 0;
		Fmt.oggInfo(ogg, bitrate, rate, samples, channels);
		Sys.println([rate, samples, channels]);
		Fmt.oggSeek(ogg, 2000);
		var size = Fmt.oggRead(ogg, out, 400, 2);
		Sys.println([size, Fmt.oggTell(ogg)] + " " + levels(size >> 2, i -> (out.getUInt16(i * 2) << 16 >> 16) / 32768));
		Sys.println(Fmt.oggOpen(file, 30) == null);

		var file = sys.io.File.getBytes("tone.mp3"), mp3 = Fmt.mp3Open(), at = 0, frameSize = 0, layer = 0;
		for (frame in 0...5) {
			samples = Fmt.mp3Decode(mp3, file, file.length, at, out, out.length, 0);
			Fmt.mp3Info(mp3, bitrate, channels, frameSize, rate, layer);
			at += frameSize;
		}
		Sys.println([samples, bitrate, channels, rate, layer] + " " + levels(samples, i -> out.getFloat(i * 4)));
	}
}
