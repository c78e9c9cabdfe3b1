package mysql

import (
	"fmt"
	"strings"
)

// sample is a type with awkward values of it, as SQL, each followed by the text that Read must give.
type sample struct {
	declared string
	values   []string
	// only is the name of the one server that has the type, or "".
	only string
}

// quoted returns sample values that are written and read alike.
func quoted(texts ...string) (values []string) {
	for _, text := range texts {
		values = append(values, literal(text), text)
	}
	return values
}

func manyLabels(n int) string {
	labels := make([]string, n)
	for i := range labels {
		labels[i] = fmt.Sprint("m", i)
	}
	return literals(labels)
}

var samples = []sample{
	{declared: "tinyint(1)", values: quoted("-128", "2", "127")},
	{declared: "tinyint unsigned", values: quoted("0", "255")},
	{declared: "smallint", values: quoted("-32768", "32767")},
	{declared: "mediumint", values: quoted("-8388608", "8388607")},
	{declared: "mediumint unsigned", values: quoted("16777215")},
	{declared: "int(6) zerofill", values: quoted("42", "4294967295")},
	{declared: "bigint", values: quoted("-9223372036854775808", "9223372036854775807")},
	{declared: "bigint unsigned", values: quoted("0", "18446744073709551615")},
	{declared: "bit(1)", values: []string{"0", "0", "1", "1"}},
	{declared: "bit(9)", values: []string{"49", "49", "511", "511"}},
	{declared: "bit(64)", values: []string{"0", "0", "18446744073709551615", "18446744073709551615"}},
	{declared: "year", values: []string{"0", "0", "1901", "1901", "2155", "2155"}},
	{declared: "float", values: quoted("16777215", "0.10000000149011612", "-3.4028234663852886e+38", "1.401298464324817e-45")},
	{declared: "float(7,2)", values: []string{"0.1", "0.10000000149011612", "-99999.99", "-99999.9921875"}},
	{declared: "double(9,3) unsigned", values: quoted("1.125", "999999.999")},
	{declared: "double", values: quoted("0.1", "1.7976931348623157e+308", "5e-324")},
	{declared: "decimal(65,30)", values: quoted("-"+strings.Repeat("9", 35)+"."+strings.Repeat("9", 30), "0."+strings.Repeat("0", 29)+"1")},
	{declared: "decimal(18,9)", values: quoted("0.000000000", "-0.500000000", "100000000.000000001")},
	{declared: "decimal(10,0)", values: quoted("0", "-1000000000", "7")},
	{declared: "decimal(3,3)", values: quoted("-0.001", "0.999")},
	{declared: "decimal(6,2) zerofill", values: quoted("0.00", "1.50")},
	{declared: "date", values: quoted("0000-00-00", "2024-05-00", "0000-01-01", "0007-03-02", "2023-02-29", "2024-02-29", "9999-12-31")},
	{declared: "datetime", values: quoted("0000-00-00 00:00:00", "0001-01-01 00:00:00", "1969-12-31 23:59:59")},
	{declared: "datetime(3)", values: quoted("0000-00-00 00:00:00", "2024-00-10 01:02:03.5", "2024-03-10 02:30:00.001")},
	{declared: "datetime(6)", values: quoted("9999-12-31 23:59:59.999999")},
	{declared: "timestamp(2) NULL", values: []string{"0", "0000-00-00 00:00:00", "'1970-01-01 00:00:01'", "1970-01-01 00:00:01+00:00",
		"'2026-06-01 08:00:00+08:00'", "2026-06-01 00:00:00+00:00"}, only: "mysql"},
	{declared: "timestamp(6) NULL", values: []string{"0", "0000-00-00 00:00:00", "'2038-01-19 03:14:07.999999'", "2038-01-19 03:14:07.999999+00:00"}},
	{declared: "timestamp(1) NULL", values: []string{"'1970-01-01 00:00:01.5'", "1970-01-01 00:00:01.5+00:00"}, only: "mariadb"},
	{declared: "time", values: quoted("00:00:00", "-00:00:01", "100:30:00", "-838:59:59", "838:59:59")},
	{declared: "time(1)", values: quoted("-00:00:00.1", "-01:00:01.9", "24:00:00.5")},
	{declared: "time(4)", values: quoted("-00:00:00.0001", "-100:00:00", "00:00:00.9999")},
	{declared: "time(6)", values: quoted("-00:00:00.000001", "-838:59:58.999999", "12:00:00.000001")},
	{declared: "char(3)", values: quoted("", " a", "🙂🙂🙂")},
	{declared: "char(255)", values: quoted(strings.Repeat("é", 255), "x")},
	{declared: "varchar(300)", values: quoted("", "a ", "\x00\t\n\r\\'\"\x1a%_?", `\N`, "NULL", "🙂")},
	{declared: "varchar(9) CHARSET latin1", values: quoted("€é\u0081", "plain")},
	{declared: "varchar(9) CHARSET ascii", values: quoted("a~")},
	{declared: "varchar(9) CHARSET utf8mb3", values: quoted("€\uffff")},
	{declared: "varchar(9) CHARSET cp1251", values: quoted("Жук")},
	{declared: "varchar(9) CHARSET swe7", values: quoted("Åä")},
	{declared: "varchar(9) CHARSET sjis", values: quoted("表ｱa")},
	{declared: "varchar(9) CHARSET gbk", values: quoted("中文")},
	{declared: "char(4) CHARSET ucs2", values: quoted("a€", "†")},
	{declared: "char(4) CHARSET utf16", values: quoted("🙂a")},
	{declared: "varchar(4) CHARSET utf16le", values: quoted("🙂a ")},
	{declared: "char(4) CHARSET utf32", values: quoted("🙂a")},
	{declared: "tinytext", values: quoted(strings.Repeat("x", 255))},
	{declared: "text CHARSET latin1", values: quoted(strings.Repeat("é", 65535))},
	{declared: "longtext", values: quoted("", strings.Repeat("🙂", 20000))},
	{declared: "binary(3)", values: []string{"x'AB0000'", `\xab0000`, "x''", `\x000000`, "x'202020'", `\x202020`}},
	{declared: "varbinary(9)", values: []string{"x''", `\x`, "x'00FF5C27C35C00'", `\x00ff5c27c35c00`}},
	{declared: "mediumblob", values: []string{"x'F0275C0A09'", `\xf0275c0a09`}},
	{declared: `enum('2','1','','a''b','c\\d','x\ny','é,)')`, values: quoted("1", "2", "", "a'b", `c\d`, "x\ny", "é,)")},
	{declared: "enum('z','m','a')", values: quoted("", "a", "z", "m")},
	{declared: "enum('ü','?') CHARSET latin1", values: quoted("?", "ü")},
	{declared: "enum(" + manyLabels(300) + ")", values: quoted("m299", "m0")},
	{declared: "set('z','1','a')", values: quoted("", "1", "z,a")},
	{declared: "set(" + manyLabels(64) + ")", values: quoted("m0,m63", "m1")},
	{declared: "json", values: quoted(`{"a": 9007199254740993, "b": 1.0, "c": 1e20}`, "null", `"\u0000\u001f\b/é🙂\\"`,
		`[true, false, null, -1, 70000, -5000000000, 18446744073709551615, 0.1, -0.0, 1.5e-20, [], {"": {}}]`,
		`["`+strings.Repeat("x", 70000)+`", 70000, {"k": -70000}]`)},
	{declared: "geometry", values: []string{"ST_GeomFromText('POINT(1 2)', 3857)", `\x110f00000101000000000000000000f03f0000000000000040`}},
	{declared: "uuid", values: quoted("6ccd780c-baba-1026-9564-5b8c656024db", "01234567-89ab-4def-8123-456789ab0000",
		"018f0000-0000-7000-8000-000000000000", "00000000-0000-0000-0000-000000000000"), only: "mariadb"},
	{declared: "inet4", values: quoted("10.0.0.0", "255.1.2.3"), only: "mariadb"},
	{declared: "inet6", values: quoted("::", "::1", "1::", "::1.2.3.4", "::ffff:1.2.3.4", "1::2:3:4:5:6:7", "1:0:2::3:0", "1:2:3:4:5:6:7:8"), only: "mariadb"},
}

// fillSamples makes a table with a column for each sample, and returns the text of each of its cells.
func (f *fixture) fillSamples(table string) (want [][]string) {
	columns, longest := []string{"id int PRIMARY KEY"}, 0
	var chosen []sample
	for i, s := range samples {
		if s.only == "" || s.only == f.db.Server.Name {
			chosen, columns, longest = append(chosen, s), append(columns, fmt.Sprintf("c%d %s", i, s.declared)), max(longest, len(s.values)/2)
		}
	}
	c := f.db.Conn(f.T)
	defer c.Close()
	c.Exec(f.T, "SET sql_mode = 'ALLOW_INVALID_DATES'", "CREATE TABLE IF NOT EXISTS "+table+" ("+strings.Join(columns, ", ")+")")
	for r := range longest + 1 {
		values, texts := []string{fmt.Sprint(r)}, []string{fmt.Sprint(r)}
		for _, s := range chosen {
			if 2*r < len(s.values) {
				values, texts = append(values, s.values[2*r]), append(texts, s.values[2*r+1])
			} else {
				values, texts = append(values, "NULL"), append(texts, "NULL")
			}
		}
		c.Exec(f.T, "INSERT INTO "+table+" VALUES ("+strings.Join(values, ", ")+")")
		want = append(want, texts)
	}
	return want
}
