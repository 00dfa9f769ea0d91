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
// pointed at the bare server, unless its query has an action of SQS or SNS.
func Serves(head web.Head) bool {
	if head.Path == "/" {
		return head.Header.IsGet() && isNavigation(head.Header) && !strings.Contains(string(head.Header.RequestURI()), "Action=")
	}
	return head.Path == "/console" || strings.HasPrefix(head.Path, root)
}

// isNavigation tells a browser that opens a page from a client that wants Zaqar's versions.
func isNavigation(header *fasthttp.RequestHeader) bool {
	accepted := string(header.Peek(fasthttp.HeaderAccept))
	// Java's HttpURLConnection asks for HTML by default, and then for GIFs.
	wantsPage := strings.HasPrefix(accepted, "text/html") && !strings.HasPrefix(accepted, "text/html, image/gif")
	return wantsPage || len(header.Peek("Upgrade-Insecure-Requests")) > 0
}

// wayIn is the console's address, relative to a request's so that it holds under a proxy's prefix.
func wayIn(head web.Head) string {
	target, _, _ := strings.Cut(string(head.Header.RequestURI()), "?")
	if head.Path == "/" && !strings.HasSuffix(target, "/") { // It is the bare prefix, such as /mq.
		return path.Base(target) + root
	}
	return root[1:]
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
		header.Set(fasthttp.HeaderLocation, wayIn(head))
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
