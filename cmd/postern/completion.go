package main

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/app"
	"github.com/postern/postern/internal/manifest"
	"github.com/postern/postern/tools"
)

// addCompletion adds the completion command, and says what the other commands' arguments and flags complete to.
func addCompletion(root *cobra.Command, s *globalFlags) {
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	files := cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	folders := cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	users := s.suggest(func(a *app.App) []string { return slices.Collect(maps.Keys(a.Manifest().Users)) })
	flags := map[string]cobra.CompletionFunc{
		"manifest": files, "db": files, "diff": files, "junit": files, "dir": folders, "user": users, "by": users,
	}
	for _, cmd := range append([]*cobra.Command{root}, root.Commands()...) {
		for name, complete := range flags {
			if cmd.Flags().Lookup(name) != nil || cmd.PersistentFlags().Lookup(name) != nil {
				cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, complete))
			}
		}
		switch cmd.Name() {
		case "test":
			cmd.ValidArgsFunction = files
		case "call":
			cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
				if len(args) > 0 {
					return nil, cobra.ShellCompDirectiveNoFileComp
				}
				return s.suggest(toolNames)(cmd, args, typed)
			}
		}
	}

	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	completion.Short = "Print a completion script for bash, zsh, fish or powershell"
	completion.Long = "The script completes commands, flags, clients, and the manifest's tools and users. It opens no database."
	completion.Example = `  source <(postern completion bash)
  postern completion fish > ~/.config/fish/completions/postern.fish`
	// Else a misspelt shell would get the help, as if it were a script.
	completion.RunE = func(*cobra.Command, []string) error {
		return usageError("name one shell: bash, zsh, fish, powershell")
	}
}

// suggest completes from the manifest alone, and offers nothing if that cannot be read at once.
func (s *globalFlags) suggest(list func(*app.App) []string) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		path, _ := manifest.Find(s.manifest)
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() { // a pipe would never end
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		a, err := s.openAt(path)
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		defer a.Close()
		words := slices.DeleteFunc(list(a), func(word string) bool {
			return !strings.HasPrefix(word, typed) || strings.ContainsFunc(word, needsQuoting)
		})
		slices.Sort(words)
		return words, cobra.ShellCompDirectiveNoFileComp
	}
}

// needsQuoting keeps a manifest from putting anything on a command line that a shell would act on.
func needsQuoting(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-.@+", r)
}

func toolNames(a *app.App) (found []string) {
	var listed []struct{ Name string }
	_ = json.Unmarshal(tools.For(a, a.ListingSession()).List(false), &listed) // the list is Postern's own JSON
	for _, tool := range listed {
		found = append(found, tool.Name)
	}
	return found
}
