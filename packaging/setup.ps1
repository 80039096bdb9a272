# Install gazescreen for this Windows account. No administrator is needed. NOT YET TRIED ON WINDOWS.
#   powershell -ExecutionPolicy Bypass -File packaging\setup.ps1 [-Tobii]
param([switch]$Tobii)
$ErrorActionPreference = 'Stop'

function Assert-Succeeded($Remedy) {
    if ($LASTEXITCODE -ne 0) { throw $Remedy }
}

$getPython = 'Install Python 3.11 or newer from python.org, for this account only, and run this again.'
if (-not (Get-Command py -ErrorAction SilentlyContinue)) { throw $getPython }
py -3 -c 'import sys; sys.exit(sys.version_info < (3, 11))'
Assert-Succeeded $getPython

$project = Split-Path $PSScriptRoot
# Apart from the workspace, so that removing the program removes no patient's data.
$target = Join-Path $env:LOCALAPPDATA 'Programs\gazescreen'
py -3 -m venv $target
Assert-Succeeded "Could not make $target."
$python = Join-Path $target 'Scripts\python.exe'
& $python -m pip install $(if ($Tobii) { "${project}[tobii]" } else { $project })
Assert-Succeeded 'The installation failed; see above.'

$icon = Join-Path $target 'gazescreen.ico'
& $python -c 'import sys; from PIL import Image; Image.open(sys.argv[1]).save(sys.argv[2])' `
    (Join-Path $project 'stimuli\icon.png') $icon
$entry = Join-Path ([Environment]::GetFolderPath('Programs')) 'gazescreen.lnk'
$shortcut = (New-Object -ComObject WScript.Shell).CreateShortcut($entry)
$shortcut.TargetPath = Join-Path $target 'Scripts\pythonw.exe'
$shortcut.Arguments = '-m gazescreen'
$shortcut.IconLocation = $icon
$shortcut.Save()
Write-Host "gazescreen is in the Start menu. Its commands are run by $target\Scripts\gazescreen.exe."
