package dashboard

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"

	"github.com/sagagen/sagagen/runtime/engine"
)

//go:embed assets templates
var files embed.FS

// page is what the layout takes. Its Data goes to the named template.
type page struct {
	Template, Section, Title string
	Data                     any

	Live    bool  // The browser keeps it up to date.
	Problem error // Why the request that led here changed nothing.
	visitor
}

var templates = sync.OnceValue(func() map[string]*template.Template {
	layout := template.Must(template.New("layout.html").Funcs(template.FuncMap{
		"link": link, "runLink": runLink, "operationLink": operationLink, "asset": assetLink,
		"words": words, "number": number, "plural": plural, "span": span, "relative": relative, "stamp": stamp,
		"clip": clip, "sentence": sentence, "layOut": layOut, "reason": reason, "actionTitle": actionTitle,
		"operationLook": operationLook,
		"status":        func(s engine.Status) look { return statusLooks[s] },
	}).ParseFS(files, "templates/layout.html", "templates/parts.html"))
	pages := map[string]*template.Template{}
	names, _ := fs.Glob(files, "templates/*.page.html") // The pattern is well formed.
	for _, name := range names {
		pages[strings.TrimSuffix(path.Base(name), ".page.html")] = template.Must(template.Must(layout.Clone()).ParseFS(files, name))
	}
	return pages
})

func render(w http.ResponseWriter, r *http.Request, p page) {
	p.visitor = visitorOf(r)
	var out bytes.Buffer
	if err := templates()[p.Template].Execute(&out, p); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	if p.Problem != nil {
		status, _ := classify(p.Problem)
		w.WriteHeader(status)
	}
	_, _ = out.WriteTo(w) // Nobody is left to tell.
}

// assetLink names an asset by its content, so that browsers may keep it.
func assetLink(name string) (string, error) {
	data, err := files.ReadFile("assets/" + name)
	sum := sha256.Sum256(data)
	return fmt.Sprintf("./assets/%s?v=%x", name, sum[:6]), err
}

func serveAsset(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "private, max-age=31536000, immutable")
	http.ServeFileFS(w, r, files, "assets/"+r.PathValue("name"))
}
