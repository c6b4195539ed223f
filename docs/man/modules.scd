# EXAMPLES

List the modules that a profile was recorded on:

```
kprof modules kernel.fdata
```

In a build directory, print a digest for each module that has a profile:

```
kprof modules kernel.fdata --modules modules.order
```

# SEE ALSO

*kprof*(1), *kprof-convert*(1), *kprof-optimize*(1), and _profiles.md_ in the manual
