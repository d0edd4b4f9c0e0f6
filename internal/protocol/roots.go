package protocol

import (
	"context"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	rootsKey     = "roots"
	rootsTimeout = 5 * time.Second
)

// clientFolders returns the folders that a client works in, or none if it does not say. From protocol
// 2026-07-28 on, the question is an *inputRequired, and the answer comes with the call's repeat.
//
//nolint:staticcheck // roots are deprecated there, and still how clients tell their folder
func clientFolders(ctx context.Context, req *mcp.CallToolRequest) ([]string, error) {
	if has := req.ClientCapabilities(); has == nil || has.RootsV2 == nil {
		return nil, nil
	}
	var answer *mcp.ListRootsResult
	switch {
	case !protocolOf(req).stateless:
		ctx, cancel := context.WithTimeout(ctx, rootsTimeout)
		defer cancel()
		answer, _ = req.Session.ListRoots(ctx, nil) // with no answer, the result still names the folder that it used
	case req.Params.InputResponses == nil:
		return nil, &inputRequired{ResultType: "input_required", InputRequests: mcp.InputRequestMap{rootsKey: &mcp.ListRootsParams{}}}
	default:
		answer, _ = req.Params.InputResponses[rootsKey].(*mcp.ListRootsResult)
	}
	if answer == nil {
		return nil, nil
	}
	var folders []string
	for _, root := range answer.Roots {
		if root != nil {
			folders = append(folders, folderOf(root.URI))
		}
	}
	return folders, nil
}

// folderOf returns "" for what is no local file's URI. Some clients send a bare path, or escape nothing.
func folderOf(uri string) string {
	name := strings.TrimPrefix(strings.TrimPrefix(uri, "file://localhost"), "file://")
	if unescaped, err := url.PathUnescape(name); err == nil {
		name = unescaped
	}
	if len(name) > 2 && name[0] == '/' && name[2] == ':' {
		name = name[1:] // a drive
	}
	if !filepath.IsAbs(name) || strings.HasPrefix(filepath.ToSlash(name), "//") {
		return ""
	}
	return filepath.Clean(name)
}
