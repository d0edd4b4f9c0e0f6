package testkit

import (
	"cmp"
	"crypto/rand"
	"net"
	"net/url"
	"os"
	"strings"

	"github.com/go-sql-driver/mysql"
)

const mysqlVariable = "POSTERN_TEST_MYSQL"

var mysqlTypes = strings.NewReplacer("{serial}", "INTEGER AUTO_INCREMENT PRIMARY KEY", "{datetime}", "DATETIME(6)",
	"{instant}", "TIMESTAMP(6) NULL", "{blob}", "LONGBLOB", "{double}", "DOUBLE", "{json}", "JSON")

// mysql makes a database on the server that POSTERN_TEST_MYSQL names, and drops it when the test ends.
func (p *Project) mysql() *Database {
	p.t.Helper()
	Need(p.t, os.Getenv(mysqlVariable) != "", mysqlVariable+" does not name a MySQL or MariaDB server")
	u, err := url.Parse(os.Getenv(mysqlVariable))
	if err != nil {
		p.t.Fatalf("%s is not a URL", mysqlVariable)
	}
	config := mysql.NewConfig()
	config.User = u.User.Username()
	config.Passwd, _ = u.User.Password()
	config.Net, config.Addr = "tcp", net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "3306"))
	config.MultiStatements = true
	// Standard SQL, so that one script serves every engine.
	config.Params = map[string]string{
		"sql_mode":  "'ANSI_QUOTES,PIPES_AS_CONCAT,NO_BACKSLASH_ESCAPES,STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO'",
		"time_zone": "'+00:00'",
	}
	if err := config.Apply(mysql.TinyInt1IsBool(false)); err != nil {
		p.t.Fatal(err)
	}
	name := "test_" + strings.ToLower(rand.Text()[:12])
	server := &Database{Engine: "mysql", t: p.t}
	server.open("mysql", config.FormatDSN())
	server.pool.SetMaxIdleConns(0)
	server.Exec("CREATE DATABASE " + name + " CHARACTER SET utf8mb4")
	p.t.Cleanup(func() { server.Exec("SET foreign_key_checks = 0; DROP DATABASE IF EXISTS " + name) })

	u.Path, config.DBName = "/"+name, name
	db := &Database{Engine: "mysql", DSN: u.String(), t: p.t}
	db.open("mysql", config.FormatDSN())
	return db
}

// MySQLAccount makes an account with the given privileges on db, and returns its name and its DSN.
// It is dropped when the test ends.
func (db *Database) MySQLAccount(privileges string) (name, dsn string) {
	db.t.Helper()
	u, _ := url.Parse(db.DSN)
	name, password := "test_"+strings.ToLower(rand.Text()[:12]), "p@/#"+rand.Text()
	db.Exec("CREATE USER " + name + " IDENTIFIED BY '" + password + "'")
	db.t.Cleanup(func() { db.Exec("DROP USER " + name) })
	db.Exec("GRANT " + privileges + " ON " + u.Path[1:] + ".* TO " + name)
	u.User = url.UserPassword(name, password)
	return name, u.String()
}

// Product returns the engine, but "mariadb" for that server.
func (db *Database) Product() string {
	if db.Engine == "mysql" && strings.Contains(db.Query("SELECT version()"), "MariaDB") {
		return "mariadb"
	}
	return db.Engine
}
