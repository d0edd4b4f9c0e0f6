package scaffold

import (
	"slices"
	"strings"

	"github.com/postern/postern/internal/db/catalog"
	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/internal/value"
)

// sensitivity is how closely a column is guarded, from least to most.
type sensitivity uint8

const (
	plain sensitivity = iota
	personal
	secret
)

// vocabulary is the names of one kind of data, written without separators.
type vocabulary struct {
	// terms match a word or a run of words, so "apikey" finds api_key and APIKey.
	terms []string
	// endings also match the end of a word, for names that were run together in one letter case.
	endings []string
}

var (
	secrets = vocabulary{
		terms: strings.Fields(`passwords pass pwd pw passphrase passcode senha contrasena tokens secrets apikeys
			accesskey privatekey privkey signingkey encryptionkey sessionkey authkey licensekey credential credentials
			digest salt passwordsalt otp totp hotp pin jwt recoverycode recoverycodes backupcodes resetcode verificationcode
			securityanswer securitycode cardnumber cardnum cardno ccnumber ccnum creditcard cvv cvc
			activationkey secretkey masterkey keydata keymaterial ciphertext dsn connectionstring databaseurl webhookurl`),
		endings: strings.Fields("password passwd token secret apikey hash"),
	}
	personals = vocabulary{
		terms: strings.Fields(`emails mail phones phonenumber phoneno tel mobile cellular fax faxnumber msisdn whatsapp
			telefone telefono celular addr addressline street endereco logradouro zip postcode cep
			birthdate dateofbirth birthday dob bornon bornat nascimento
			ssn socialsecurity nationalid nationalinsurance taxid taxnumber taxpayerid vatid vatnumber passport
			driverlicense driverslicense cpf cnpj nif dni iban bankaccount ip ipv ipaddr`),
		endings: strings.Fields("email phone address postalcode zipcode"),
	}
	// facts end the name of a column that says something about a value without holding it.
	facts = strings.Fields(`count counter total limit length size usage used cost price rate attempts
		at on date time ttl expiry expires expiration type kind format status algorithm policy provider
		verified confirmed enabled required sent city state country quota frequency interval days template subject`)
	// vague names take their meaning from the table, as in api_keys.key or phones.number.
	vague = strings.Fields("key value number code line")
)

// sensitivityOf judges a column by its name and type. A foreign key holds its parent's values, so it
// is guarded at least as closely.
func sensitivityOf(t *catalog.Table, c *catalog.Column) sensitivity {
	return inherit(t, c, map[*catalog.Column]bool{})
}

func inherit(t *catalog.Table, c *catalog.Column, seen map[*catalog.Column]bool) sensitivity {
	seen[c] = true
	level, refers := plain, false
	for _, fk := range t.ForeignKeys {
		if i := slices.Index(fk.Columns, c); i >= 0 {
			refers = true
			if !seen[fk.ParentColumns[i]] {
				level = max(level, inherit(fk.Parent, fk.ParentColumns[i], seen))
			}
		}
	}
	words := wordsOf(c.Name)
	switch {
	case len(words) == 0, c.Auto, refers && (c.Type.Kind == value.Integer || words[len(words)-1] == "id"):
		return level
	case len(words) == 1 && slices.Contains(vague, words[0]):
		for _, plural := range []string{"s", "es"} {
			subject := wordsOf(strings.TrimSuffix(names.Snake(t.Name), plural))
			level = max(level, classify(append(subject, words[0]), c.Type.Kind))
		}
	}
	if !refers && mayHoldSecret(t, c, words) {
		return secret
	}
	return max(level, classify(words, c.Type.Kind))
}

// wordsOf splits a name, dropping the numbers of address1 and phone_2.
func wordsOf(name string) []string {
	return strings.FieldsFunc(names.Snake(name), func(r rune) bool { return r < 'a' || r > 'z' })
}

func classify(words []string, kind value.Kind) sensitivity {
	last := words[len(words)-1]
	isFlag := kind == value.Boolean || words[0] == "is" || words[0] == "has"
	isTally := kind.IsNumber() && slices.Contains(words, "tokens")
	if isFlag || isTally {
		return plain
	}
	if kind.IsNumber() { // no number is an e-mail address
		words = slices.DeleteFunc(slices.Clone(words), func(word string) bool { return strings.HasSuffix(strings.TrimSuffix(word, "s"), "mail") })
	}
	// A fact counts only outside the match: birth_date and tax_id are the data themselves.
	isFact := slices.Contains(facts, last) || last == "id" && (kind == value.Integer || kind == value.UUID)
	switch {
	case !kind.IsCalendar() && secrets.match(words, isFact):
		return secret
	case personals.match(words, isFact):
		return personal
	}
	return plain
}

func (v vocabulary) match(words []string, mustReachEnd bool) bool {
	for end := len(words); end > 0 && (end == len(words) || !mustReachEnd); end-- {
		if slices.ContainsFunc(v.endings, func(ending string) bool { return strings.HasSuffix(words[end-1], ending) }) {
			return true
		}
		for start := range end {
			if run := strings.Join(words[start:end], ""); slices.Contains(v.terms, run) || slices.Contains(v.endings, run) {
				return true
			}
		}
	}
	return false
}

var binaryTypes = strings.Fields("binary varbinary blob bytes image raw geometry geography point linestring polygon vector")

// looksBinary reports whether a type that Postern does not know would be noise when read as text.
func looksBinary(c *catalog.Column) bool {
	return !c.Known && slices.ContainsFunc(wordsOf(c.Declared), func(word string) bool { return slices.Contains(binaryTypes, word) })
}
