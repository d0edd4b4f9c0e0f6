package dsn

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var serverForms = map[string]string{
	"postgres://u@db/x?a=b":                 "postgres://u@db/x?a=b",
	"PostgreSQL://db":                       "postgres://db",
	"postgresql+psycopg://u:p@db:5/x":       "postgres://u:p@db:5/x",
	"postgis://u:p@ss:w{rd@db/x?pool=5":     "postgres://u:p%40ss%3Aw%7Brd@db/x",
	"postgres://a:1,[::1]:2/x":              "postgres://a:1,[::1]:2/x",
	"postgres://%2Frun%2Fpg/x":              "postgres://%2Frun%2Fpg/x",
	"postgres://u@/x?host=/cloudsql/p:r:i":  "postgres://u@/x?host=/cloudsql/p%3Ar%3Ai",
	"postgres://db/x?password=a+b&user=u@v": "postgres://u%40v:a%2Bb@db/x",
	" 'postgres://db/x'\n":                  "postgres://db/x",
	`export DATABASE_URL="postgres://db/x"`: "postgres://db/x",
	"psql 'postgresql://db/x'":              "postgres://db/x",

	"postgresql://db/x?schema=Shop&pgbouncer=true&connection_limit=1": "postgres://db/x?search_path=%22Shop%22",
	"postgres://db/x?options=-c%20a%3Db&channel_binding=require":      "postgres://db/x?channel_binding=require&options=-c%20a%3Db",
	"jdbc:postgresql://db/x?user=u&password=p&currentSchema=a,b":      "postgres://u:p@db/x?search_path=a%2Cb",
	"jdbc:postgresql:x?readOnly=true&ApplicationName=a+b":             "postgres://localhost/x?application_name=a%20b&default_transaction_read_only=on",
	`host=db port=5 dbname = x user=u password='a b\'c;'`:             "postgres://u:a%20b%27c%3B@db:5/x",
	"dbname=x host=/run/pg port=5 TimeZone=Asia/Tokyo":                "postgres:///x?TimeZone=Asia/Tokyo&host=/run/pg&port=5",
	"host=::1 dbname=x password=a;b":                                  "postgres://:a%3Bb@[::1]/x",
	"pgsql:host=db;dbname=x":                                          "postgres://db/x",
	`Host=db;Database=x;Username=u;Password="a;b";SSL Mode=Require`:   "postgres://u:a%3Bb@db/x?sslmode=require",

	"postgres://db/x?sslaccept=strict":                               "postgres://db/x?sslmode=verify-full",
	"postgres://db/x?sslcert=/ca.pem":                                "postgres://db/x?sslmode=verify-ca&sslrootcert=/ca.pem",
	"postgres://db/x?sslcert=/ca.pem&sslaccept=accept_invalid_certs": "postgres://db/x?sslmode=require",
	"postgres://db/x?sslcert=/c&sslkey=/k&sslmode=require":           "postgres://db/x?sslcert=/c&sslkey=/k&sslmode=require",
	"postgres://db/x?ssl=true&gssencmode=disable":                    "postgres://db/x?sslmode=require",
	"postgres://db/x?sslmode=no-verify":                              "postgres://db/x?sslmode=require",
	"postgres://db/x?sslmode=verify-full&ssl=true":                   "postgres://db/x?sslmode=verify-full",
	"jdbc:postgresql://db/x?ssl=true":                                "postgres://db/x?sslmode=verify-full",

	"mariadb://u@db/x": "mysql://u@db/x",
	"mysql2://u:p@db/x?encoding=utf8mb4&reconnect=true": "mysql://u:p@db/x",
	"trilogy://db/x": "mysql://db/x",
	"mysql+pymysql://u@/x?unix_socket=/run/my.sock":   "mysql://u@/x?socket=/run/my.sock",
	"mysql://db/x?timezone=+05:30":                    "mysql://db/x?time_zone=%2B05%3A30",
	"mysql:host=db;port=5;dbname=x;charset=utf8mb4":   "mysql://db:5/x",
	"Server=db;Database=x;Uid=u;Pwd=p;":               "mysql://u:p@db/x",
	"u:a/b@c?%#@tcp(db:5)/x?parseTime=true&loc=Local": "mysql://u:a%2Fb%40c%3F%25%23@db:5/x",
	"u@unix(/run/my.sock)/x":                          "mysql://u@/x?socket=/run/my.sock",
	"mysql:p@/x?time_zone=%27UTC%27":                  "mysql://mysql:p@/x?time_zone=%2B00%3A00",
	"tcp(db)/x":                                       "mysql://db/x",
	"mysql://u:p@tcp(db:5)/x":                         "mysql://u:p@db:5/x",

	"jdbc:mysql://db/x?user=u&useSSL=false&allowPublicKeyRetrieval=true&serverTimezone=UTC": "mysql://u@db/x?tls=false",

	"mysql://db/x?ssl-mode=REQUIRED":                             "mysql://db/x?tls=skip-verify",
	"mysql://db/x?ssl-mode=VERIFY_IDENTITY&ssl-ca=/ca":           "mysql://db/x?tls=true&tls_ca=/ca",
	"mysql://db/x?ssl_ca=/ca":                                    "mysql://db/x?tls=verify-ca&tls_ca=/ca",
	"mysql://db/x?tls_ca=/ca":                                    "mysql://db/x?tls=true&tls_ca=/ca",
	"mysql://db/x?sslcert=/c&sslkey=/k":                          "mysql://db/x?tls=skip-verify&tls_cert=/c&tls_key=/k",
	`mysql://db/x?ssl={"rejectUnauthorized":true}`:               "mysql://db/x?tls=true",
	"jdbc:mysql://db/x?useSSL=true&verifyServerCertificate=true": "mysql://db/x?tls=verify-ca",
	"jdbc:mariadb://db/x?useSsl=true":                            "mysql://db/x?tls=true",
	"u@tcp(db)/x?tls=true&allowCleartextPasswords=1":             "mysql://u@db/x?cleartext_password=true&tls=true",
}

func TestServersGetOneNormalForm(t *testing.T) {
	t.Setenv("PGSSLMODE", "")
	t.Setenv("PGSSLKEY", "")
	for text, want := range serverForms {
		if got, err := Resolve(text, "."); got != want || err != nil {
			t.Errorf("%s\n got %s, %v\nwant %s", text, got, err, want)
		}
	}
	t.Setenv("PGSSLMODE", "verify-full")
	if got, _ := Resolve("postgres://db/x?sslrootcert=/ca", "."); !strings.Contains(got, "sslmode=verify-full") {
		t.Errorf("%s asks for less than PGSSLMODE", got)
	}
}

var faultyForms = map[string]string{
	"postgres://u:12/hunter2@db/x":                          "percent-encode",
	"postgres://u:a@hunter2/b@db/x":                         "percent-encode",
	"postgres://u:a@hunter2?b=c@db/x":                       "percent-encode",
	"postgres://u:hunter2#@db/x":                            "percent-encode",
	"postgres://u:%zzhunter2@db/x":                          "percent-encode",
	"mysql://u:hunter2/x":                                   "percent-encode",
	"host=db password=a hunter2":                            "not valid",
	"mysql://db/x?password=a&hunter2=b":                     "the option after the password",
	"mysql://u:hunter2@db":                                  "names no database",
	"mysql://u:hunter2@db/x?allowAllFiles=true":             `"allowAllFiles" is not supported`,
	"mysql://a,b/x":                                         "one host",
	"mysql://db/x?ssl-mode=REQUIRE_IT":                      `"ssl-mode" must be`,
	"mysql://db/x?tls=custom":                               "skip-verify",
	"mysql://db/x?tls=false&tls_ca=/ca":                     "turns TLS off",
	"mysql://db/x?ssl-cipher=AES":                           "not supported",
	`mysql://db/x?ssl={"ca":"hunter2"}`:                     "must be",
	"mysql://db/x?allowCleartextPasswords=true":             "clear text",
	"jdbc:mysql://db/x?allowPublicKeyRetrieval=false":       "not supported",
	"jdbc:mysql://db/x?trustCertificateKeyStoreUrl=file:/k": "not supported",
	"postgres://db/x?sslmode=disable&sslaccept=strict":      "turns TLS off",
	"postgres://db/x?sslidentity=a.p12&sslpassword=hunter2": "PEM",
	"postgres://db/x?sslcrl=/crl":                           `"sslcrl" is not supported`,
	"host=db gssencmode=require":                            "not supported",
	"host=db requirepeer=postgres":                          "not supported",

	"mssql://u:hunter2@db":                               "names no",
	"prisma+postgres://db/?api_key=hunter2":              "names no",
	"jdbc:oracle:thin:u/hunter2@db":                      "names no",
	"sqlite+pysqlcipher://:hunter2@/app.db":              "names no",
	"Server=db;Database=x;User Id=sa;Password=hunter2":   "names no",
	"Data Source=db;Initial Catalog=x;Password=hunter2;": "names no",
	"postgres:hunter2@db/x":                              "names no",
	"password=hunter2":                                   "names no",
	`""`:                                                 "names no",
	"sqlite:///:memory:":                                 "in memory",
}

func TestFaultsNameTheirCauseAndNoPassword(t *testing.T) {
	for text, want := range faultyForms {
		address, err := Resolve(text, ".")
		if err == nil {
			_, err = Parse(address)
		}
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestFiles(t *testing.T) {
	dir := t.TempDir()
	file, prisma := filepath.Join(dir, "a b.db"), filepath.Join(dir, "prisma", "dev.db")
	if err := os.Mkdir(filepath.Dir(prisma), 0o700); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{file, prisma, filepath.Join(dir, "prisma", "schema.prisma")} {
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	abs := filepath.ToSlash(file)
	for text, want := range map[string]string{
		"sub/../a b.db":                           file,
		file:                                      file,
		`"a b.db"`:                                file,
		"a b.db?_pragma=f(../x)":                  file + "?_pragma=f(../x)",
		"file:a%20b.db?mode=ro":                   file + "?mode=ro",
		"file://" + abs:                           file,
		"file:./dev.db?connection_limit=1":        prisma,
		"file:./new.db":                           filepath.Join(dir, "new.db"),
		"sqlite:///a b.db":                        file,
		"sqlite:///new.db":                        filepath.Join(dir, "new.db"),
		"sqlite+aiosqlite:///./a b.db":            file,
		"sqlite:///" + abs:                        file,
		"sqlite://" + abs:                         file,
		"sqlite://a b.db?mode=rwc":                file,
		"sqlite:///file:a b.db?mode=ro&uri=true":  file + "?mode=ro",
		"sqlite3:a b.db?pool=5&timeout=5000":      file,
		"sqlite3://" + abs:                        file,
		"jdbc:sqlite:" + abs + "?open_mode=1":     file + "?mode=ro",
		"a b.db?_fk=1&cache=shared&_query_only=1": file + "?mode=ro",
		"a b.db?_key=k":                           file + "?_key=k",
		"Data Source=a b.db;Mode=ReadOnly":        file + "?mode=ro",
	} {
		if got, err := Resolve(text, dir); got != want || err != nil {
			t.Errorf("%s\n got %s, %v\nwant %s", text, got, err, want)
		}
	}
}

// The normal form is read again by each engine, so it must mean what the text meant.
func FuzzParse(f *testing.F) {
	for _, forms := range []map[string]string{serverForms, faultyForms} {
		for text := range forms {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = Resolve(text, ".")
		first, err := Parse(text)
		if err != nil {
			return
		}
		second, err := Parse(first.String())
		if err != nil || second.String() != first.String() || second.Password != first.Password {
			t.Errorf("%q became %q, and then %v, %v", text, first, second, err)
		}
	})
}
