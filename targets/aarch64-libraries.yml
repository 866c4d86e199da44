# What ferry::runtime links on the board. `./dev` solves this for linux-aarch64 with glibc 2.28.
# Libraries that are only headers come from environment.yml.
name: ferry-aarch64-libraries
channels:
  - conda-forge
dependencies:
  - libjpeg-turbo>=3.0,<3.2 # Later packages lack the static library, which saves 0.6 MB.
  - libpng>=1.6
  - libwebp-base>=1.3
  - libtiff>=4.5
  - zlib
  - yaml>=0.2.5
  - fmt>=10
  - libutf8proc>=2.8
  - pcre2>=10.40
