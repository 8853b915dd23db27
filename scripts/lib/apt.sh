# shellcheck shell=bash

# private_apt FOLDER ARCH...: sets `apt` to options with which apt-get knows the packages of those
# architectures. It needs no root, and dpkg's own list of architectures stays as it is.
private_apt() {
  mkdir -p "$1/lists/partial"
  apt=(-qq -o "Dir::State::Lists=$1/lists" -o "Dir::Cache=$1" -o APT::Sandbox::User="$(id -un)"
    -o Acquire::Languages=none
    -o "APT::Architectures=$(IFS=, && echo "$(dpkg --print-architecture),${*:2}")")
  apt-get "${apt[@]}" update >&2
}
