# The repository's root is the package vlm_nav, and colcon does not look inside a package.
build:
  base-paths: [.., src]
list:
  base-paths: [.., src]
