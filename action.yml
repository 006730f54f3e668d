name: fixvote
description: Look for a verified patch after a failed test step, or check that a change leaves the tests no worse.

inputs:
  command:
    description: fix looks for a patch. verify judges the change that the job runs for, and fails if it is worse.
    default: fix
  since:
    description: The revision to compare with. For verify, by default the base of the pull request or push.
  accept:
    description: >-
      For verify, the reasons not to refuse for: weakens_the_tests, suspicious, or both.
      Set it from something that a change's author cannot, such as a maintainer's label.
  test:
    description: The shell command that runs the tests. By default, the project's own test command is found.
  check:
    description: A wider suite that the patch must not make worse.
  model:
    description: For fix, the model, such as openai:NAME or none. By default, the embedded one. Give a service's key under env.
  max-time:
    description: The time limit, in seconds.
  token-budget:
    description: For fix, stop asking once the model has read and written this many tokens.
  args:
    description: More arguments for the command, quoted as for a shell. Nothing in them is expanded.
  working-directory:
    description: The folder to run the test command in.
    default: .
  extras:
    description: The package's extras to install, such as anthropic.
  artifact-name:
    description: The artifact that holds the patch and the result. Each job of a matrix needs its own name.
    default: fixvote-${{ github.job }}-${{ strategy.job-index }}
  suggest:
    description: Set to true to post a verified patch as a review of the pull request.
    default: "false"
  github-token:
    description: Used only to post the review. It needs the permission pull-requests write.
    default: ${{ github.token }}

outputs:
  status:
    description: verified, unverified, no_fix or error.
    value: ${{ steps.run.outputs.status }}
  reason:
    description: Why the search ended early or empty, or why the change was refused.
    value: ${{ steps.run.outputs.reason }}
  patch:
    description: The path of the patch. Empty unless fix found a verified patch.
    value: ${{ steps.run.outputs.patch }}
  result:
    description: The path of the result as JSON.
    value: ${{ steps.run.outputs.result }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v7
      with:
        python-version: "3.12"
        update-environment: false # the tests must go on seeing the job's own Python
    - id: install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        EXTRAS: ${{ inputs.extras }}
      run: |
        own="$RUNNER_TEMP/fixvote"
        if "$PYTHON" -I -c '' 2>/dev/null; then
          "$PYTHON" -I -m venv "$own"
        else
          # In a container, this Python lies elsewhere than it was built for, and misses its library.
          # The path goes into a copy of the program, since LD_LIBRARY_PATH would reach the tests' Python too.
          lib="${PYTHON%/bin/*}/lib"
          LD_LIBRARY_PATH="$lib" "$PYTHON" -I -m venv --clear --copies "$own"
          LD_LIBRARY_PATH="$lib" "$own/bin/python" -I -m pip install --quiet patchelf
          "$own/bin/patchelf" --set-rpath "$lib" "$own/bin/python"
        fi
        "$own/bin/python" -I -m pip install --quiet "$GITHUB_ACTION_PATH${EXTRAS:+[$EXTRAS]}"
    - id: prepare
      shell: bash
      env:
        INPUT_MODEL: ${{ inputs.model }}
      run: |
        "$RUNNER_TEMP/fixvote/bin/python" -I -m fixvote.integrations.action prepare
    # The model has a cache of its own, which is saved only when its files are new.
    - id: restore-model
      if: inputs.command == 'fix'
      uses: actions/cache/restore@v6
      with:
        path: ${{ steps.prepare.outputs.models }}
        key: ${{ steps.prepare.outputs.model-prefix }}
        restore-keys: ${{ steps.prepare.outputs.model-prefix }}
    - id: restore
      if: inputs.command == 'fix'
      uses: actions/cache/restore@v6
      with:
        path: ${{ steps.prepare.outputs.caches }}
        key: fixvote-${{ runner.os }}-${{ runner.arch }}-${{ github.sha }}
        restore-keys: fixvote-${{ runner.os }}-${{ runner.arch }}-
    - id: run
      shell: bash
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_SINCE: ${{ inputs.since }}
        INPUT_ACCEPT: ${{ inputs.accept }}
        INPUT_TEST: ${{ inputs.test }}
        INPUT_CHECK: ${{ inputs.check }}
        INPUT_MODEL: ${{ inputs.model }}
        INPUT_MAX_TIME: ${{ inputs.max-time }}
        INPUT_TOKEN_BUDGET: ${{ inputs.token-budget }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
      run: |
        exec "$RUNNER_TEMP/fixvote/bin/python" -I -m fixvote.integrations.action run
    # A step of its own, so that the token is not in the environment of the tests.
    - id: suggest
      if: inputs.suggest == 'true' && steps.run.outputs.patch != ''
      shell: bash
      env:
        INPUT_GITHUB_TOKEN: ${{ inputs.github-token }}
        INPUT_RESULT: ${{ steps.run.outputs.result }}
        INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
      run: |
        "$RUNNER_TEMP/fixvote/bin/python" -I -m fixvote.integrations.action suggest
    - if: steps.run.outputs.patch != ''
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.artifact-name }}
        path: |
          ${{ steps.run.outputs.patch }}
          ${{ steps.run.outputs.result }}
        overwrite: true
    - if: inputs.command == 'fix' && steps.restore.outputs.cache-hit != 'true'
      uses: actions/cache/save@v6
      with:
        path: ${{ steps.prepare.outputs.caches }}
        key: ${{ steps.restore.outputs.cache-primary-key }}
    - if: >-
        inputs.command == 'fix' && steps.run.outputs.model-key != ''
        && steps.run.outputs.model-key != steps.restore-model.outputs.cache-matched-key
      uses: actions/cache/save@v6
      with:
        path: ${{ steps.prepare.outputs.models }}
        key: ${{ steps.run.outputs.model-key }}
