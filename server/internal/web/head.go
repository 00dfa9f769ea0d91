package web

import (
	"net/url"
	"strings"

	"github.com/valyala/fasthttp"
)

// Head is the part of a request that comes before its body. The body limit and
// the handler are both chosen from it, so no spelling of a path can get one
// route's limit and another's handler.
type Head struct {
	// Path is as it was sent, less Options.PathPrefix: not decoded, and with no // or .. folded away.
	Path   string
	Header *fasthttp.RequestHeader
}

func (s *Server) headOf(header *fasthttp.RequestHeader) Head {
	path, _, _ := strings.Cut(string(header.RequestURI()), "?")
	if !strings.HasPrefix(path, "/") { // Proxies send the scheme and host too.
		_, authority, _ := strings.Cut(path, "://")
		_, path, _ = strings.Cut(authority, "/")
		path = "/" + path
	}
	return Head{Path: WithoutPrefix(path, s.PathPrefix), Header: header}
}

// WithoutPrefix drops the path of the public URL from the start of a request's.
// A proxy may have dropped it already.
func WithoutPrefix(path, prefix string) string {
	rest, found := strings.CutPrefix(path, prefix)
	switch {
	case found && rest == "":
		return "/"
	case found && rest[0] == '/':
		return rest
	}
	return path
}

// CutSegment decodes the first segment of a path that starts with a slash.
// Splitting before decoding keeps an escaped slash within its segment.
func CutSegment(path string) (segment, rest string) {
	segment = strings.TrimPrefix(path, "/")
	if end := strings.IndexByte(segment, '/'); end >= 0 {
		segment, rest = segment[:end], segment[end:]
	}
	if decoded, err := url.PathUnescape(segment); err == nil {
		return decoded, rest
	}
	return segment, rest
}
