/** Dates to text and back, in whatever time zone the test runs. **/
class DateText {
	static function main() {
		for (text in ["2024-02-29 13:04:05", "2024-07-01", "2023-13-32 12:00:00", "2099-12-31T23:59:59", "nonsense"])
			Sys.println(try Date.fromString(text).toString() catch (e) e.message);
		Sys.println(Date.fromString("01:02:03").getTime());
		for (time in [0.0, 999.9, 951782400000.0, 4102444800000.0, -1000.0]) {
			final date = Date.fromTime(time);
			Sys.println([date.getTime(), date.getUTCFullYear(), date.getUTCMonth(), date.getUTCDate(), date.getUTCDay()]);
		}
		Sys.println(Math.abs(Date.now().getTime() / 1000 - Sys.time()) < 60);
	}
}
