// Package console serves the web console, which docs/console.md describes.
//
// Its files are public and hold no data: the page calls the native API with the
// user's key, so it can do nothing that the key cannot.
package console

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"path"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/server/internal/web"
)

const root = "/console/"

// policy also turns off innerHTML and its kin, so that no slip in a script can
// make markup of a payload.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

//go:embed site
var site embed.FS

// contentTypes are fixed here, as a host's own table can be wrong about modules.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Serves reports whether a request is for the console. That includes a browser
// pointed at the bare server, which it tells from Zaqar's clients by a header
// that browsers send when they navigate.
func Serves(head web.Head) bool {
	if head.Path == "/" {
		// The target may have a path prefix, and the redirect is relative to its last slash.
		target := string(head.Header.RequestURI())
		bare := strings.HasSuffix(target, "/") && !strings.Contains(target, "?")
		return head.Header.IsGet() && bare && len(head.Header.Peek("Upgrade-Insecure-Requests")) > 0
	}
	return head.Path == "/console" || strings.HasPrefix(head.Path, root)
}

// Files is a web.FrontEnd that refuses in the words of the one it embeds.
type Files struct{ web.FrontEnd }

// Serve implements web.FrontEnd.
func (f Files) Serve(ctx *fasthttp.RequestCtx, head web.Head) {
	header := &ctx.Response.Header
	if !ctx.IsGet() && !ctx.IsHead() {
		header.Set(fasthttp.HeaderAllow, "GET, HEAD")
		f.Refuse(ctx, fasthttp.StatusMethodNotAllowed, "the console's files take GET")
		return
	}
	name, within := strings.CutPrefix(head.Path, root)
	if !within {
		header.Set(fasthttp.HeaderLocation, root[1:]) // Relative, so that it holds under a proxy's prefix.
		ctx.SetStatusCode(fasthttp.StatusFound)
		return
	} else if name == "" {
		name = "index.html"
	}
	content, err := site.ReadFile("site/" + name)
	if err != nil {
		f.Refuse(ctx, fasthttp.StatusNotFound, "the console has no such file; it starts at "+root)
		return
	}
	tag := fmt.Sprintf(`"%.12x"`, sha256.Sum256(content))
	header.Set(fasthttp.HeaderContentSecurityPolicy, policy)
	header.Set(fasthttp.HeaderXContentTypeOptions, "nosniff")
	header.Set(fasthttp.HeaderReferrerPolicy, "no-referrer")
	header.Set(fasthttp.HeaderCacheControl, "no-cache") // An upgrade must not mix old modules with new.
	header.Set(fasthttp.HeaderETag, tag)
	if string(head.Header.Peek(fasthttp.HeaderIfNoneMatch)) == tag {
		ctx.SetStatusCode(fasthttp.StatusNotModified)
		return
	}
	ctx.SetContentType(contentTypes[path.Ext(name)])
	ctx.SetBody(content)
}
