# Install gazescreen from this folder, for this Windows account. Unlike the installer, it can add
# Tobii's libraries. No administrator is needed. NOT YET TRIED ON WINDOWS.
#   powershell -ExecutionPolicy Bypass -File packaging\setup.ps1 [-Tobii]
param([switch]$Tobii)
$ErrorActionPreference = 'Stop'

function Assert-Succeeded($Remedy) {
    if ($LASTEXITCODE -ne 0) { throw $Remedy }
}

$getPython = 'Install 64-bit Python 3.11, 3.12 or 3.13 from python.org, for this account only, and run this again.'
if (-not (Get-Command py -ErrorAction SilentlyContinue)) { throw $getPython }
# Not the newest: the locked libraries have no wheels for it. 3.11 is the one that is tested.
$version = '3.11', '3.12', '3.13' | Where-Object {
    $ErrorActionPreference = 'Continue'
    (py "-$_" -c 'import sysconfig; print(sysconfig.get_platform())' 2>$null) -eq 'win-amd64'
} | Select-Object -First 1
if (-not $version) { throw $getPython }

$project = Split-Path $PSScriptRoot
# Apart from the workspace, so that removing the program removes no patient's data.
$target = Join-Path $env:LOCALAPPDATA 'Programs\gazescreen-python'
py "-$version" -m venv --clear $target
Assert-Succeeded "Could not make $target."
$python = Join-Path $target 'Scripts\python.exe'
& $python -m pip install --constraint (Join-Path $project 'requirements.lock') `
    $(if ($Tobii) { "${project}[tobii]" } else { $project })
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
