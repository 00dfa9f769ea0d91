package native

import (
	"strings"

	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// Each route is named for the metrics by its place in the tables, so a new one cannot be left out.
func init() {
	for _, name := range Routes() {
		method, pattern, _ := strings.Cut(name, " ")
		served := resolve(pattern).methods
		named := served[method]
		named.operation = web.NewOperation("native", name, named.pace)
		served[method] = named
	}
}
