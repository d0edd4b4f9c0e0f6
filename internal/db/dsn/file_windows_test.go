package dsn

import "testing"

func TestResolveOnWindows(t *testing.T) {
	for dsn, want := range map[string]string{
		`data/shop.db`:                     `E:\app\data\shop.db`,
		`..\shop.db?mode=ro`:               `E:\shop.db?mode=ro`,
		`\data\shop.db`:                    `E:\data\shop.db`,
		`/data/shop.db`:                    `E:\data\shop.db`,
		`C:/data/shop.db`:                  `C:\data\shop.db`,
		`file:C:/data/shop.db`:             `C:\data\shop.db`,
		`file:///C:/my%20data/shop.db`:     `C:\my data\shop.db`,
		`file://localhost/C:/data/shop.db`: `C:\data\shop.db`,
		`sqlite:///C:/data/shop.db`:        `C:\data\shop.db`,
		`\\server\share\shop.db`:           `\\server\share\shop.db`,
	} {
		if got, _ := Resolve(dsn, `E:\app`); got != want {
			t.Errorf("%s: got %s, want %s", dsn, got, want)
		}
	}
}
