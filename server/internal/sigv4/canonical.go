package sigv4

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"net/url"
	"slices"

	"github.com/valyala/fasthttp"
)

// splitTarget returns the path as it was sent, and the query as far as it parses.
func splitTarget(header *fasthttp.RequestHeader) (path []byte, query url.Values, err error) {
	target := header.RequestURI()
	path, rawQuery, _ := bytes.Cut(target, []byte("?"))
	if !bytes.HasPrefix(path, []byte("/")) { // Proxies send the scheme and host too.
		_, authority, _ := bytes.Cut(path, []byte("://"))
		path = []byte("/")
		if slash := bytes.IndexByte(authority, '/'); slash >= 0 {
			path = authority[slash:]
		}
	}
	if len(rawQuery) > 0 {
		query, err = url.ParseQuery(string(rawQuery))
	}
	// A bare # has the same signature as %23, but fasthttp ends the query there. Someone
	// who unescaped it in a presigned URL could drop the parameters that follow it.
	if err != nil || bytes.IndexByte(target, '#') >= 0 {
		return path, query, incomplete("the URL has a bad %% escape, or a ; or # that must be escaped")
	}
	return path, query, nil
}

func appendCanonicalRequest(dst []byte, request *fasthttp.Request, path []byte, query url.Values, signedHeaders []byte, bodyHash [sha256.Size]byte) []byte {
	dst = append(append(dst, request.Header.Method()...), '\n')
	dst = append(appendEscaped(dst, path, true), '\n')
	dst = append(appendQuery(dst, query), '\n')
	for name := range bytes.SplitSeq(signedHeaders, []byte(";")) {
		dst = append(append(dst, name...), ':')
		for i, value := range request.Header.PeekAll(string(name)) {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = appendSingleSpaced(dst, value)
		}
		dst = append(dst, '\n')
	}
	dst = append(dst, '\n')
	dst = append(append(dst, signedHeaders...), '\n')
	return hex.AppendEncode(dst, bodyHash[:])
}

func appendStringToSign(dst []byte, c *authorization, requestHash [sha256.Size]byte) []byte {
	dst = append(dst, algorithm+"\n"...)
	dst = append(append(dst, c.timestamp...), '\n')
	dst = append(append(dst, c.scope...), '\n')
	return hex.AppendEncode(dst, requestHash[:])
}

func appendQuery(dst []byte, query url.Values) []byte {
	type parameter struct{ name, value []byte }
	parameters := make([]parameter, 0, len(query))
	for name, values := range query {
		escapedName := appendEscaped(nil, []byte(name), false)
		for _, value := range values {
			parameters = append(parameters, parameter{escapedName, appendEscaped(nil, []byte(value), false)})
		}
	}
	slices.SortFunc(parameters, func(a, b parameter) int {
		return cmp.Or(bytes.Compare(a.name, b.name), bytes.Compare(a.value, b.value))
	})
	for i, p := range parameters {
		if i > 0 {
			dst = append(dst, '&')
		}
		dst = append(append(append(dst, p.name...), '='), p.value...)
	}
	return dst
}

func appendEscaped(dst, text []byte, keepSlashes bool) []byte {
	const digits = "0123456789ABCDEF"
	for _, b := range text {
		switch {
		case 'a' <= b && b <= 'z', 'A' <= b && b <= 'Z', '0' <= b && b <= '9',
			b == '-', b == '_', b == '.', b == '~', b == '/' && keepSlashes:
			dst = append(dst, b)
		default:
			dst = append(dst, '%', digits[b>>4], digits[b&0xf])
		}
	}
	return dst
}

// appendSingleSpaced need not trim: fasthttp has done that.
func appendSingleSpaced(dst, value []byte) []byte {
	for {
		word, rest, more := bytes.Cut(value, []byte(" "))
		dst = append(dst, word...)
		if !more {
			return dst
		}
		dst, value = append(dst, ' '), bytes.TrimLeft(rest, " ")
	}
}
