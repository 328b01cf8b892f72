name: greeter
install:
  - manifests: ../../deploy
processes:
  - name: greeter
    # cargo says where it has built the operator; `seaworthy run` takes the usual place.
    command: ['${{ env.?CARGO_BIN_EXE_greeter.orValue("../../target/debug/greeter") }}']
    replaces: greeter/greeter
