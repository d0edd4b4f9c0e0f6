// Package engines registers every engine. A program that opens a database, or parses an authored statement,
// imports it for that effect.
package engines

import (
	"github.com/postern/postern/internal/db"
	"github.com/postern/postern/internal/db/mysql"
	"github.com/postern/postern/internal/db/postgres"
	"github.com/postern/postern/internal/db/sqlite"
)

func init() {
	db.Register(mysql.Engine())
	db.Register(postgres.Engine())
	db.Register(sqlite.Engine())
}
