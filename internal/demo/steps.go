package demo

// A step is one thing that the tour shows. It fails the demo unless its outcome is as expected.
type step struct {
	say    string // starts a new paragraph
	action action

	refused bool     // the action must be refused; otherwise it must succeed
	has     []string // each must be in the outcome's text
	lacks   []string // none may be
}

// neverShown holds parts of the hidden and the masked values, which no outcome may contain.
var neverShown = []string{"portal_token", "sample-secret", ".example"}

const (
	newOrders   = `{"customer_id":1,"product_id":2,"total":"7.25"},{"customer_id":3,"product_id":1,"total":"19.90"}`
	placedOrder = `{"customer_id":2,"product_id":1,"total":"39.80"}`
	spending    = `{"sql":"SELECT name, sum(total) FROM customers c JOIN orders ON customer_id = c.id GROUP BY 1 ORDER BY 2 DESC"}`
)

// tour runs in order, on a fresh shop.
var tour = []step{
	{
		say:    "Two sales reps make the same call, and each gets only their own customers.",
		action: call{"ana", "list_customers", `{"columns":["id","name"]}`},
		has:    []string{`"total":3`, "Moon Cheese", "Gnome", "Dragon"}, lacks: []string{"Atlantis", "Yeti"},
	},
	{
		action: call{"ben", "list_customers", `{"columns":["id","name"]}`},
		has:    []string{`"total":2`, "Atlantis", "Yeti"}, lacks: []string{"Moon Cheese", "Gnome", "Dragon"},
	},
	{
		say:     "Ana's customer 1 looks to Ben just like customer 99, which does not exist.",
		action:  call{"ben", "read_customers", `{"id":1}`},
		refused: true, has: []string{"not found"}, lacks: []string{"Moon Cheese"},
	},
	{
		action:  call{"ben", "read_customers", `{"id":99}`},
		refused: true, has: []string{"not found"},
	},
	{
		say:    "Ana can read it. The e-mail address is masked, and the secret portal_token is left out.",
		action: call{"ana", "read_customers", `{"id":1}`},
		has:    []string{"Moon Cheese", `"email":"***"`},
	},
	{
		say:    "Any question is one SELECT. Its tables hold only the caller's rows, so each rep gets their own answer.",
		action: call{"ana", "query_sql", spending},
		has:    []string{`["Moon Cheese Dairy","259.90"]`, `["Gnome Removals","14.50"]`}, lacks: []string{"Atlantis", "Yeti", "Dragon"},
	},
	{
		action: call{"ben", "query_sql", spending},
		has:    []string{`["Atlantis Dry Goods","59.70"]`, "Yeti"}, lacks: []string{"Moon Cheese", "Gnome"},
	},
	{
		say:     "SQL cannot be used to guess what a mask hides.",
		action:  call{"ana", "query_sql", `{"sql":"SELECT name FROM customers WHERE email LIKE 'o%'"}`},
		refused: true, has: []string{"email", "masked"},
	},
	{
		say:     "A bad write is refused, with every fault named at once.",
		action:  call{"ana", "create_orders", `{"customer_id":2,"total":"lots","status":"lost"}`},
		refused: true, has: []string{"product_id", "total", "status"},
	},
	{
		say:    "Good writes go through, and money stays exact.",
		action: call{"ana", "create_orders", placedOrder},
		has:    []string{`"created":true`, `"id":7`, `"total":"39.80"`},
	},
	{
		action: call{"ana", "update_orders", `{"id":7,"status":"paid"}`},
		has:    []string{`"updated":true`, `"status":"paid"`},
	},
	{
		say:    "A dry run of an import keeps nothing. It adds up the money, and finds that row 3 is order 7 again.",
		action: call{"ana", "import_orders", `{"dry_run":true,"rows":[` + newOrders + `,` + placedOrder + `]}`},
		has:    []string{`"imported":0`, `"total":"66.95"`, `{"row":3,"existing_id":7}`}, lacks: []string{"import_id"},
	},
	{
		say:    "Ana imports the other two, and then takes the whole import back.",
		action: call{"ana", "import_orders", `{"rows":[` + newOrders + `]}`},
		has:    []string{`"imported":2`, `"total":"27.15"`},
	},
	{
		action: call{"ana", "delete_import", `{"import_id":"` + lastChange + `","confirm":true}`},
		has:    []string{`"undone":true`, `"rows":2`},
	},
	{
		say:    "One call marks all her open orders as paid, and none of Ben's. One undo takes it back.",
		action: call{"ana", "update_many_orders", `{"filters":{"status":"open"},"set":{"status":"paid"},"confirm":true}`},
		has:    []string{`"updated":2`, `"id":1`, `"id":3`}, lacks: []string{`"id":5`},
	},
	{
		action: call{"ana", "undo_change", `{"change_id":"` + lastChange + `","confirm":true}`},
		has:    []string{`"undone":true`, `"rows":2`},
	},
	{
		say:     "A rule in the manifest freezes an order once it has shipped.",
		action:  call{"ana", "update_orders", `{"id":2,"total":"0.00"}`},
		refused: true, has: []string{"A shipped order cannot be changed."}, lacks: []string{"<>"},
	},
	{
		say:    "The manifest can also give a value. With no total, an order gets its product's price.",
		action: call{"ana", "create_orders", `{"customer_id":3,"product_id":3}`},
		has:    []string{`"created":true`, `"total":"120.00"`},
	},
	{
		say:    "Ana may delete an order. Ben, a trainee, does not have the tool.",
		action: call{"ana", "delete_orders", `{"id":3,"confirm":true}`},
		has:    []string{`"deleted":true`},
	},
	{
		action:  call{"ben", "delete_orders", `{"id":5,"confirm":true}`},
		refused: true, has: []string{"delete_orders"},
	},
	{
		say:    "The audit trail has each query and change, and Ben's attempt.",
		action: auditTrail{},
		has:    []string{"ben query_sql customers, orders", "ana create_orders", "ana update_orders", "ana import_orders", "ana delete_import", "ana update_many_orders", "ana delete_orders", "ben delete_orders", `{"status":"open"} → {"status":"paid"}`},
	},
}
