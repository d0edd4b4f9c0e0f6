package schema

import "github.com/postern/postern/internal/db/catalog"

// Of returns one of the catalog's tables with all that the manifest says of it. It need not be Listed.
func (s *Schema) Of(live *catalog.Table) *Table {
	if t := s.byLive[live]; t != nil {
		return t
	}
	return newTable(live, nil)
}
